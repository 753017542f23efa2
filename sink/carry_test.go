package sink_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"patchwork/gossip/wire"
	"patchwork/internal/sinktest"
	"patchwork/manifest/kit"
	"patchwork/sink"
	"patchwork/topology"
)

func statusOf(t *testing.T, s *sink.Sink, slot int) *wire.StatusReply {
	t.Helper()
	survey := s.Survey(t.Context(), topology.SetOf(slot))
	sinktest.Must(t, survey.Errors[slot])
	return survey.Status[slot]
}

func TestASinkCarriesHeadsAndManifestsBetweenIslands(t *testing.T) {
	mesh := square(t, kit.Plan{}).Start(0).Train()
	courier, forger := mesh.Sink(), mesh.Sink()
	sinktest.Must(t, mesh.AddSink("late", true))
	sinktest.Collect(t, sinktest.Open(t, mesh.Dir)) // node 0 gets version 2
	sinktest.Collect(t, courier)
	head := statusOf(t, courier, 0).Node.Head
	if version := sinktest.Open(t, courier.Folder.Dir).Folder.Manifest.Version; version != 2 {
		t.Fatalf("the courier's folder has version %d", version)
	}

	// The operator's folder refreshes the kits in it, which a device in the field would miss.
	mesh.Stop(0)
	stale := filepath.Join(mesh.KitDir(3), "mesh.toml")
	sinktest.Must(t, os.WriteFile(stale, forger.Folder.Manifest.Marshal(), 0o600))
	mesh.Start(3)

	body, err := courier.Collection.Model(head.Body)
	sinktest.Must(t, err)
	forgedHead, forgedManifest := *head, *forger.Folder.Manifest
	forgedHead.Loss /= 2
	forgedManifest.Version, forgedManifest.StoreMB = 9, 1
	forger.Folder.Manifest = &forgedManifest
	sinktest.Must(t, forger.Collection.AddModel(body))
	sinktest.Must(t, forger.Collection.SetHead(&forgedHead))
	sinktest.Collect(t, forger)
	if status := statusOf(t, courier, 3); status.Node.Head != nil || status.Node.Report.Health.Manifest != 1 {
		t.Fatalf("after a forger's visit the node has head %v and manifest %s", status.Node.Head, status.ManifestID)
	}

	sinktest.Collect(t, courier)
	sinktest.Await(t, "the other island has both", func() bool {
		node := statusOf(t, courier, 3).Node
		return node.Head != nil && bytes.Equal(node.Head.Signature, head.Signature) && node.Report.Health.Manifest == 2
	})
}
