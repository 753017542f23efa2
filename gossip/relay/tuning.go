package relay

import "patchwork/gossip"

// Tables.
const (
	// A node refits its encoder when its labelled rows have grown by the factor refitGrowth. A smaller factor would
	// gain a little accuracy, and make the head start afresh more often.
	refitGrowth = 1.5
	// A replacement device goes on with its predecessor's encoder until it has minRefitRows labelled rows. Fewer would
	// give it a poor encoder, and more would prolong the use of one that a thief may have made.
	minRefitRows = 100
	// Any table may bring trustedRows rows to a run, however short the others are. More would serve a node that has
	// recorded for far longer than the rest, and let a crafted table take more of a trainer's memory.
	trustedRows = 1 << 16
	// A table may have ordinaryItem bytes, or the latents of maxTableRows if that is more. Larger limits would
	// admit more labelled readings, and let a member make every node hold that much in memory.
	ordinaryItem = 16 << 20
	maxTableRows = 2 << 20
	// maxFullCopies is the largest mesh in which every node keeps every table. Full copies survive any deaths, but
	// their bytes grow as the square of the mesh.
	maxFullCopies = 32
	// Nodes keep full copies only if the slowest link carries all the tables within maxCopyTime. A longer time gives
	// more meshes full copies, and makes their training wait for them.
	maxCopyTime = 5 * gossip.Second
	// A node reroutes tables when its island has not changed for settleTime, and at least once in maxSettleTime.
	// Shorter times would follow a change sooner, and leave copies along the routes of every passing view.
	settleTime    = gossip.Second
	maxSettleTime = 5 * gossip.Second
)

// The crew and its run.
const (
	// defaultCrew nodes share a head that is worth sharing. More would finish sooner, and lose accuracy to averaging.
	defaultCrew = 4
	// minCrewRate is the bytes a second, 2 Mbit/s, below which sending weights takes longer than a crew saves.
	minCrewRate = 250_000
	// maxPartners caps the neighbours to which a crew member sends its weights. More mix faster, and cost more bytes.
	maxPartners = 4
	// A lone trainer makes a head that crosses the slowest link within maxHeadTime. A wider head is a little more
	// accurate, and takes that much longer over every hop.
	maxHeadTime = 20 * gossip.Second
	// A crew waits for the next table from a slow node for tableTimeout, plus the time that all tables take on the
	// link. A table that comes later is folded in by another run, so a shorter wait risks training twice.
	tableTimeout = 120 * gossip.Second
	// foldInDelay lets nodes that came back together all publish their tables, so that one run folds them all in.
	foldInDelay = gossip.Second
	// Every head that is offered crosses the whole mesh. So where that is costly, trainers offer theirs in turn,
	// offerSpacing apart, and only if its loss is lower than the last one's by the fraction worthOffering.
	offerSpacing  = 3 * gossip.Second
	worthOffering = 0.02
)

// A mesh that predicts its own sensors.
const (
	// A node with fewer than minForecastRows readings has nothing to offer a run, even if the operator orders one.
	minForecastRows = 50
	// On a slow link, nodes offer only as many of their latest readings as cross it in maxReadingsTime, but at least
	// four times as many as a first run needs. A longer time teaches the head more, and keeps the link busy for longer.
	maxReadingsTime = 300 * gossip.Second
	// A trainer takes the latest maxReadings readings of all sensors together, at 12 bytes of memory each.
	maxReadings = 1 << 22
	// A node calls for a run when its readings since the last one come to grownShare of that run's rows, or to
	// driftedShare if its forecasts have begun to miss. Smaller shares follow a change sooner, and train more often.
	grownShare, driftedShare = 0.5, 1.0 / 16
	// A forecaster is kept only if its loss is lower than a new one's by the share worthKeeping. The new one has seen
	// more, and its intervals are fresher.
	worthKeeping = 0.05
	// Forecasts miss if more than maxMissRate of the last missMemory or so fell outside their intervals, where one in
	// ten should. A lower rate or a shorter memory would take a spell of rough weather for drift.
	maxMissRate = 0.35
	missMemory  = 50
)
