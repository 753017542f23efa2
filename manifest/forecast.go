package manifest

import (
	"cmp"
	"errors"
	"fmt"

	"patchwork/dataset"
	"patchwork/learner/forecast"
)

// MaxSensors caps the numeric columns of one node in a mesh that predicts its own sensors.
const MaxSensors = MaxLatent / forecast.LatentBytes

// ErrNoLabels is for what only a mesh with labels can do.
var ErrNoLabels = errors.New("the mesh predicts its own sensors, and has no labels: " +
	`"patchwork sink collect" says how well its forecasts have held`)

// ForecastTask returns the sensors that the mesh predicts, or nil if it has labels. Each call works them out anew.
func (m *Manifest) ForecastTask() *forecast.Task {
	if m.Scene.Forecast == nil {
		return nil
	}
	names, views := make([]string, len(m.Nodes)), make([]dataset.View, len(m.Nodes))
	for slot, node := range m.Nodes {
		names[slot], views[slot] = node.Name, node.View
	}
	return m.Scene.ForecastTask(names, views, m.Method.Latent)
}

// ForForecast returns the method with a latent that has room for the sensors of any of some views.
func (m Method) ForForecast(views []dataset.View) (Method, error) {
	sensors := 0
	for _, view := range views {
		sensors = max(sensors, view.Sensors())
	}
	switch {
	case cmp.Or(m.Name, MethodNames[0]) != "relay" || m.Traits().OwnRows:
		return m, errors.New("only relay can `predict`: leave out `method` and `split`")
	case m.Latent != 0 && m.Latent != sensors*forecast.LatentBytes:
		return m, errors.New("with `predict` a latent's width follows from the columns: leave out `latent`")
	case sensors > MaxSensors:
		return m, fmt.Errorf("a node has %d numeric columns, and with `predict` the limit is %d: "+
			"deal them over more nodes, or `ignore` some", sensors, MaxSensors)
	}
	m.Latent = sensors * forecast.LatentBytes
	return m, nil
}

func (m *Manifest) validateForecast() error {
	f := m.Scene.Forecast
	switch {
	case f == nil:
		return nil
	case !m.Method.Traits().SharedHead || m.Method.Latent == 0 || m.Method.Latent%forecast.LatentBytes != 0:
		return errors.New("method: it does not fit the forecast: restore the lines that init wrote")
	case m.Live != nil && m.Live.WindowMS*1000 != f.WindowUS:
		return fmt.Errorf("the forecast is for windows of %s, and live ones must be as long: give another `window`",
			f.Horizon(1))
	}
	for _, node := range m.Nodes {
		if most := m.Shape().Sensors; node.View.Sensors() > most {
			return fmt.Errorf("node %q has %d numeric columns, and this mesh's latents have room for %d: "+
				"add the others as another node", node.Name, node.View.Sensors(), most)
		}
	}
	return f.Check()
}
