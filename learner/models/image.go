package models

import (
	"fmt"
	"strconv"

	"patchwork/learner"
	"patchwork/learner/layers"
)

// maxDepth is that of the deepest ResNet that its authors trained well on CIFAR-10.
const maxDepth = 110

// stack is a list of layers that knows the shape of its output.
type stack struct {
	shape  learner.Shape
	layers []learner.Layer
}

func (s *stack) add(layers ...learner.Layer) { s.layers = append(s.layers, layers...) }

func (s *stack) conv(filter learner.Filter) {
	s.add(learner.Conv(s.shape, filter))
	s.shape = filter.Output(s.shape)
}

func (s *stack) normedConv(size, channels, stride int, norm func(channels int) learner.Layer) {
	s.conv(learner.Filter{Height: size, Width: size, Channels: channels, Stride: stride, NoBias: true})
	s.add(norm(channels))
}

// pool is followed by its ReLU rather than preceded: the result is the same,
// from a quarter of the values.
func (s *stack) pool() {
	pool, shape := layers.MaxPool(s.shape)
	s.add(pool, learner.ReLU())
	s.shape = shape
}

// join adds the sum of two branches, and a ReLU.
func (s *stack) join(body, shortcut stack) {
	s.add(layers.Join(learner.Chain(body.layers...), learner.Chain(shortcut.layers...)))
	s.shape = body.shape
}

func cnn(image learner.Shape) []learner.Layer {
	s := stack{shape: image}
	for _, channels := range []int{16, 32} {
		s.conv(learner.Filter{Height: 3, Width: 3, Channels: channels})
		s.pool()
	}
	return append(s.layers, learner.Dense(128), learner.ReLU())
}

// resNet builds ResNet-50 with bottleneck blocks, and any other depth as the
// narrow network for CIFAR-10, which has 6n+2 layers.
func resNet(image learner.Shape, name string) ([]learner.Layer, error) {
	s := stack{shape: image}
	switch depth, _ := strconv.Atoi(name); { // What is not a number is depth 0.
	case depth == 50:
		s.normedConv(7, 64, 2, layers.BatchNorm)
		s.pool()
		s.stages([]int{3, 4, 6, 3}, 64, bottleneck)
	case depth >= 8 && depth <= maxDepth && depth%6 == 2:
		s.normedConv(3, 16, 1, layers.BatchNormReLU)
		s.stages([]int{depth / 6, depth / 6, depth / 6}, 16, basic)
	default:
		return nil, fmt.Errorf("there is no model resnet%s: use resnet8, resnet14, and so on by six up to resnet%d",
			name, maxDepth)
	}
	return append(s.layers, layers.MeanPool(s.shape.Channels)), nil
}

// stages adds the given numbers of residual blocks. Each stage after the first
// halves the image and doubles the width.
func (s *stack) stages(blocks []int, width int, block func(s *stack, width, stride int)) {
	for stage, count := range blocks {
		for i := range count {
			stride := 1
			if stage > 0 && i == 0 {
				stride = 2
			}
			body, shortcut := stack{shape: s.shape}, stack{shape: s.shape}
			block(&body, width<<stage, stride)
			if body.shape != shortcut.shape {
				shortcut.normedConv(1, body.shape.Channels, stride, layers.BatchNorm)
			}
			s.join(body, shortcut)
		}
	}
}

func basic(s *stack, width, stride int) {
	s.normedConv(3, width, stride, layers.BatchNormReLU)
	s.normedConv(3, width, 1, layers.BatchNorm)
}

func bottleneck(s *stack, width, stride int) {
	s.normedConv(1, width, 1, layers.BatchNormReLU)
	s.normedConv(3, width, stride, layers.BatchNormReLU)
	s.normedConv(1, 4*width, 1, layers.BatchNorm)
}
