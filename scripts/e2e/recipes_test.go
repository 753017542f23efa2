//go:build linux && broker

package e2e

import (
	"image"
	"image/jpeg"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// recipeSection matches a recipe's heading and its block.
var recipeSection = regexp.MustCompile("(?s)### ([^\n]*)\n.*?```console\n(\\$ .*?)```")

// recipeStep matches a command, with the lines that continue it, or a line of output.
var recipeStep = regexp.MustCompile(`(?m)^\$ (.*(?:\n +.*)*)$|^(\{.*)$`)

// streamFrames serves a short multipart stream, as a network camera would a long one.
func streamFrames(w http.ResponseWriter, _ *http.Request) {
	parts := multipart.NewWriter(w)
	w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary="+parts.Boundary())
	for range 3 {
		if part, err := parts.CreatePart(map[string][]string{"Content-Type": {"image/jpeg"}}); err == nil {
			_ = jpeg.Encode(part, image.NewGray(image.Rect(0, 0, 640, 480)), nil)
		}
	}
}

func TestTheFieldGuidesRecipesGiveWhatTheyShow(t *testing.T) {
	guide, err := os.ReadFile("../../docs/field-guide.md")
	if err != nil {
		t.Fatal(err)
	}
	b := newBroker(t)
	camera := httptest.NewServer(http.HandlerFunc(streamFrames))
	defer camera.Close()
	host, port, _ := net.SplitHostPort(b.address)
	here := strings.NewReplacer(
		"mqtt://localhost", "mqtt://"+b.address,
		"mosquitto_pub", "mosquitto_pub -h "+host+" -p "+port,
		"127.0.0.1:8400", freeAddress(t),
		"http://gate-camera:81", camera.URL,
	)
	recipes := recipeSection.FindAllStringSubmatch(string(guide), -1)
	if len(recipes) == 0 {
		t.Fatal("the guide has no recipes")
	}
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) { followRecipe(t, here.Replace(recipe[2])) })
	}
}

// followRecipe runs a recipe's commands. One that stands in for a device is repeated
// until the output that the recipe shows after it has come, since the node may not be
// listening yet.
func followRecipe(t *testing.T, recipe string) {
	dir := t.TempDir()
	shell := func(command string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
		return cmd
	}
	var node *exec.Cmd
	device := "true"
	for _, step := range recipeStep.FindAllStringSubmatch(recipe, -1) {
		command, shown := step[1], step[2]
		switch {
		case shown != "":
			want := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, `[^"]+`))
			await(t, "the node prints "+shown, func() bool {
				_ = shell(device).Run() // it fails while the node is not listening
				printed, _ := os.ReadFile(filepath.Join(dir, "printed"))
				return want.Match(printed)
			})
		case strings.HasSuffix(command, "&"):
			node = shell("exec " + strings.TrimSuffix(command, "&") + "> printed")
			if err := node.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() {
				_ = node.Process.Signal(os.Interrupt)
				_ = node.Wait()
			}()
		case node != nil:
			device = command
		default:
			if output, err := shell(command).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", command, err, output)
			}
		}
	}
}
