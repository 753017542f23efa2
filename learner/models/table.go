package models

import (
	"fmt"
	"slices"

	"patchwork/learner"
	"patchwork/learner/layers"
)

const (
	tokenWidth        = 32
	attentionHeads    = 4
	transformerBlocks = 2
	maxTokens         = 128 // attention's time and memory grow with the square
)

// tabTransformer makes a token of each category and lets the tokens attend to
// each other. The numbers join them afterwards, in an MLP. A table with no
// categories would leave only that MLP, so there each number is a token.
func tabTransformer(in Input) ([]learner.Layer, error) {
	var embeddings []learner.Layer
	var numbers []int
	at, categorical := 0, slices.Max(in.Columns) > 1
	for _, width := range in.Columns {
		if categorical && width == 1 {
			numbers = in.withFlags(numbers, at, width)
		} else { // A dense layer over a one-hot group is a table of embeddings.
			embeddings = append(embeddings,
				learner.Chain(layers.Select(in.withFlags(nil, at, width)), learner.Dense(tokenWidth)))
		}
		at += width
	}
	if len(embeddings) > maxTokens {
		return nil, fmt.Errorf("model tabtransformer takes at most %d columns as tokens, not %d: use mlp",
			maxTokens, len(embeddings))
	}
	// project maps each token from one width to another.
	project := func(from, to int) learner.Layer {
		return learner.Conv(learner.Shape{Height: 1, Width: len(embeddings), Channels: from}, pointwise(to))
	}
	const w = tokenWidth
	tokens := []learner.Layer{layers.Stack(embeddings...)}
	for range transformerBlocks {
		tokens = append(tokens,
			layers.Residual(project(w, 3*w), layers.Attention(w, attentionHeads), project(w, w)), layers.LayerNorm(w),
			layers.Residual(project(w, 4*w), learner.ReLU(), project(4*w, w)), layers.LayerNorm(w))
	}
	return append([]learner.Layer{layers.Stack(learner.Chain(tokens...), layers.Select(numbers))}, mlp()...), nil
}
