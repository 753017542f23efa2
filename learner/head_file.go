package learner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// maxDimension caps every size that an encoder's or a head's file declares.
const maxDimension = 1 << 20

// Marshal returns the head as a model file. Equal heads give equal bytes.
func (h *Head) Marshal() []byte {
	return MarshalModel(describe("head", h.sizes()), map[string][]float32{
		"weights":   h.net.Weights,
		"sharpness": h.sharpness,
		"reach":     h.reach,
		"favour":    h.favour,
		"units":     {h.units.Mean, h.units.Spread},
	})
}

func (h *Head) sizes() map[string]*int {
	return map[string]*int{"classes": &h.task.Classes, "slots": &h.slots, "latent": &h.latent, "hidden": &h.hidden}
}

// UnmarshalHead undoes Marshal. It refuses shapes and weights that no training gives.
func UnmarshalHead(data []byte) (*Head, error) {
	var h Head
	tensors, err := readSized(data, "head", h.sizes())
	if err != nil {
		return nil, err
	}
	weights, units := tensors["weights"], tensors["units"]
	h.sharpness, h.favour = tensors["sharpness"], tensors["favour"]
	if min(h.slots, h.latent, h.hidden) < 1 || int64(h.slots)*int64(h.latent+1) > maxDimension ||
		denseSize(headWidths(h.task, h.slots, h.latent, h.hidden)...) != int64(len(weights)) ||
		len(h.sharpness) != h.slots+1 || (len(h.favour) != 0 && len(h.favour) != h.task.Classes) || len(units) != 2 {
		return nil, errors.New("head file's tensors do not match its shape: train again")
	}
	h.reach = tensors["reach"]
	if !Sane(h.reach) || (len(h.reach) != 0 && len(h.reach) != 2*len(h.sharpness)) {
		return nil, errors.New("head file's intervals do not match its shape: train again")
	}
	h.units = Units{Mean: units[0], Spread: units[1]}
	if !Sane(weights) || !Sane(h.sharpness) || !Sane(h.favour) || slices.Min(h.sharpness) <= 0 ||
		!Finite(units) || (!h.task.Numeric() && h.units != Units{Spread: 1}) {
		return nil, errors.New("head file holds absurd or non-finite numbers: train again")
	}
	return h.withWeights(weights), nil
}

// describe returns the metadata of a model of the given kind and sizes.
func describe(kind string, sizes map[string]*int) map[string]string {
	meta := map[string]string{"kind": kind}
	for name, size := range sizes {
		meta[name] = strconv.Itoa(*size)
	}
	return meta
}

// readSized reads a model file whose metadata came from describe. It fills in
// sizes, with zero for those that the file leaves out, and returns the tensors.
func readSized(data []byte, kind string, sizes map[string]*int) (map[string][]float32, error) {
	meta, tensors, err := UnmarshalModel(data)
	if err != nil {
		return nil, err
	}
	if meta["kind"] != kind {
		return nil, fmt.Errorf("model file is of kind %q, not %q", meta["kind"], kind)
	}
	for name, size := range sizes {
		*size, err = strconv.Atoi(cmp.Or(meta[name], "0"))
		if err != nil || *size < 0 || *size > maxDimension {
			return nil, fmt.Errorf("%s file gives %s as %q, which is not in 0..%d: train again",
				kind, name, meta[name], maxDimension)
		}
	}
	return tensors, nil
}

// denseSize returns the number of weights in dense layers of the given widths,
// so that a file can be checked before anything is allocated for it.
func denseSize(widths ...int) (size int64) {
	for i, width := range widths[1:] {
		size += int64(widths[i]+1) * int64(width)
	}
	return size
}
