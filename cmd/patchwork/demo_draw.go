package main

import (
	"fmt"
	"image"
	"strings"
	"unicode/utf8"

	"patchwork/learner"
	"patchwork/manifest"
	"patchwork/topology"
)

// drawField draws each node where its patch is, with the links between living
// nodes that stand side by side.
func drawField(m *manifest.Manifest, alive topology.Set) []string {
	_, columns := topology.Shape(len(m.Nodes))
	graph := m.Graph()
	link := func(a, b int, drawn string) string {
		if alive.Has(a) && alive.Has(b) && graph.Linked(a, b) {
			return drawn
		}
		return strings.Repeat(" ", utf8.RuneCountInString(drawn))
	}
	lines := []string{""}
	for start := 0; start < len(m.Nodes); start += columns {
		var nodes, below string
		for slot := start; slot < min(start+columns, len(m.Nodes)); slot++ {
			if slot > start {
				nodes, below = nodes+link(slot-1, slot, "─────"), below+"     "
			}
			below += link(slot, slot+columns, "│")
			if alive.Has(slot) {
				nodes += "●"
			} else {
				nodes += "×"
			}
		}
		lines = append(lines, nodes, below, below)
	}
	return append(lines[:len(lines)-1], "● alive   × dead")
}

// drawPatches draws an image two pixels to a character, and shades the patches
// that were not heard.
func drawPatches(m *manifest.Manifest, picture learner.Readings, heard topology.Set) []string {
	shape := picture.Shape
	seen := func(x, y int) bool {
		for slot := range heard.All() {
			p := m.Nodes[slot].View.Patch
			if p == nil || image.Pt(x-p.X, y-p.Y).In(image.Rect(0, 0, p.Width, p.Height)) {
				return true
			}
		}
		return false
	}
	ink := func(x, y int) int {
		if y < shape.Height && seen(x, y) && picture.Pixels[(y*shape.Width+x)*shape.Channels] >= 96 {
			return 1
		}
		return 0
	}
	edge := strings.Repeat("─", shape.Width)
	lines := []string{"┌" + edge + "┐"}
	for y := 0; y < shape.Height; y += 2 {
		var line []rune
		for x := range shape.Width {
			cell := []rune(" ▀▄█")[ink(x, y)+2*ink(x, y+1)]
			if cell == ' ' && !seen(x, y) {
				cell = '░'
			}
			line = append(line, cell)
		}
		lines = append(lines, "│"+string(line)+"│")
	}
	return append(lines, "└"+edge+"┘")
}

func sideBySide(panels ...[]string) string {
	var lines []string
	width := 0
	for _, panel := range panels {
		next := width
		for i, text := range panel {
			if i == len(lines) {
				lines = append(lines, "")
			}
			lines[i] = fmt.Sprintf("%-*s   %s", width, lines[i], text)
			next = max(next, utf8.RuneCountInString(lines[i]))
		}
		width = next
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}
