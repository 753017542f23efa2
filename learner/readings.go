package learner

import "patchwork/internal/readings"

// Readings holds one node's raw features for a run of samples.
type Readings = readings.Readings

// Shape is the height, width and channels of a pixel reading.
type Shape = readings.Shape
