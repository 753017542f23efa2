package sweep

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Figure is a grid of panels over one legend. All share a vertical scale, and
// series of the same name look the same in each.
type Figure struct {
	Title   string
	Columns int // panels in a row; 0 means all of them
	Panels  []Panel
}

// Panel is one pair of axes.
type Panel struct {
	Title, X, Y string
	// Categories, if set, name the positions 0, 1, 2... along X. Points are then
	// set side by side and not joined, since nothing lies between them.
	Categories []string
	// Curves draws lines alone and labels every fifth X, for series with many points.
	Curves bool
	Series []Series
}

// Series is one line. Its error bars reach a standard deviation each way.
type Series struct {
	Name   string
	Points []Point
}

// Point is a figure at a position along X.
type Point struct {
	X float64
	Stat
}

const (
	panelWidth, panelHeight = 3.4 * vg.Inch, 2.8 * vg.Inch
	titleHeight             = 26
	legendRow, legendColumn = 16, 115
	dotsPerInch             = 130
)

// palette is Okabe and Ito's, which stays distinct to the colour-blind. Markers differ as well.
var (
	palette = []color.RGBA{{213, 94, 0, 255}, {0, 114, 178, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
		{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}}
	markers = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{},
		draw.SquareGlyph{}, draw.TriangleGlyph{}}
	sans = font.Font{Typeface: "Liberation", Variant: "Sans"}
)

// PNG draws the figure.
func (f Figure) PNG() ([]byte, error) {
	names, low, high := f.extent()
	if low > high {
		return nil, fmt.Errorf("the figure %q has no points to draw", f.Title)
	}
	columns := len(f.Panels)
	if f.Columns > 0 {
		columns = min(columns, f.Columns)
	}
	rows := (len(f.Panels) + columns - 1) / columns
	width := panelWidth * max(vg.Length(columns), 1.7)
	across := min(int(width/legendColumn), len(names))
	legendHeight := legendRow * vg.Length((len(names)+across-1)/across+1)
	height := titleHeight + panelHeight*vg.Length(rows) + legendHeight
	image := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))
	page := draw.New(image)

	body := draw.Crop(page, 0, 0, legendHeight, -titleHeight)
	tiles := draw.Tiles{Rows: rows, Cols: columns, PadX: 12, PadY: 12, PadLeft: 6, PadRight: 12}
	for i, panel := range f.Panels {
		p, err := panel.plot(names)
		if err != nil {
			return nil, fmt.Errorf("draw %q: %w", panel.Title, err)
		}
		margin := max(.03*(high-low), .005)
		p.Y.Min, p.Y.Max = low-margin, high+margin
		p.Draw(tiles.At(body, i%columns, i/columns))
	}

	page.FillText(centred(12), vg.Point{X: width / 2, Y: page.Max.Y - titleHeight/2}, f.Title)
	drawLegend(page, names, across, vg.Point{X: (width - legendColumn*vg.Length(across)) / 2, Y: legendHeight})

	var out bytes.Buffer
	_, err := vgimg.PngCanvas{Canvas: image}.WriteTo(&out)
	return out.Bytes(), err
}

// extent returns the names of the figure's series in order of appearance, and the range of their error bars.
func (f Figure) extent() (names []string, low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, panel := range f.Panels {
		for _, series := range panel.Series {
			if !slices.Contains(names, series.Name) {
				names = append(names, series.Name)
			}
			for _, point := range series.Points {
				low, high = min(low, point.Mean-point.SD), max(high, point.Mean+point.SD)
			}
		}
	}
	return names, low, high
}

// drawLegend lists the series in rows of so many across, down from a top left corner.
func drawLegend(page draw.Canvas, names []string, across int, corner vg.Point) {
	label := centred(9)
	label.XAlign = draw.XLeft
	for i, name := range names {
		at := corner.Add(vg.Point{X: legendColumn*vg.Length(i%across) + 20, Y: -legendRow * vg.Length(i/across+1)})
		page.DrawGlyph(marker(i), at)
		page.FillText(label, at.Add(vg.Point{X: 8}), name)
	}
}

func centred(size vg.Length) draw.TextStyle {
	return draw.TextStyle{
		Color:   color.Black,
		Font:    font.From(sans, size),
		Handler: plot.DefaultTextHandler,
		XAlign:  draw.XCenter,
		YAlign:  draw.YCenter,
	}
}

func marker(series int) draw.GlyphStyle {
	return draw.GlyphStyle{Color: palette[series%len(palette)], Radius: 2.8, Shape: markers[series%len(markers)]}
}

// roundTicks labels up to ten round values. gonum's own three are too few to read a score off.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	unit := math.Pow(10, math.Floor(math.Log10(high-low))-1)
	steps := []float64{unit, 2 * unit, 5 * unit, 10 * unit}
	step := steps[max(slices.IndexFunc(steps, func(step float64) bool { return high-low <= 10*step }), 0)]
	for i := int64(math.Ceil(low / step)); float64(i)*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: fmt.Sprintf("%.6g", float64(i)*step)})
	}
	return ticks
}

func (panel Panel) plot(names []string) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = panel.Title, panel.X, panel.Y
	p.Title.TextStyle.Font, p.Title.Padding = font.From(sans, 10), 4
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = font.From(sans, 9), font.From(sans, 8)
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)

	var ticks []plot.Tick
	for at, name := range panel.Categories {
		ticks = append(ticks, plot.Tick{Value: float64(at), Label: name})
	}
	for place, series := range panel.Series {
		var points struct {
			plotter.XYs
			plotter.YErrors
		}
		for _, point := range series.Points {
			tick := plot.Tick{Value: point.X, Label: fmt.Sprint(point.X)}
			switch {
			case panel.Categories != nil:
				point.X += .6 * ((float64(place)+.5)/float64(len(panel.Series)) - .5)
			case !slices.Contains(ticks, tick) && (!panel.Curves || math.Mod(point.X, 5) == 0):
				ticks = append(ticks, tick)
			}
			points.XYs = append(points.XYs, plotter.XY{X: point.X, Y: point.Mean})
			points.YErrors = append(points.YErrors, struct{ Low, High float64 }{point.SD, point.SD})
		}
		line, dots, err := plotter.NewLinePoints(points)
		if err != nil {
			return nil, err
		}
		bars, err := plotter.NewYErrorBars(points)
		if err != nil {
			return nil, err
		}
		dots.GlyphStyle = marker(slices.Index(names, series.Name))
		line.Color, line.Width, bars.Color = dots.Color, 1.3, dots.Color
		if !panel.Curves {
			p.Add(dots)
		}
		if panel.Categories == nil {
			p.Add(line)
		}
		if slices.ContainsFunc(series.Points, func(point Point) bool { return point.SD > 0 }) {
			p.Add(bars)
		}
	}
	p.X.Tick.Marker = plot.ConstantTicks(ticks)
	if panel.Categories != nil {
		p.X.Min, p.X.Max = -.5, float64(len(panel.Categories))-.5
	}
	return p, nil
}
