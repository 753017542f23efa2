package learner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nlpodyssey/safetensors"
)

const (
	modelFormatKey = "patchwork_format"
	// modelFormat 2 added float16 tensors to the float32 ones of format 1.
	modelFormat = 2
	// maxModelBytes caps a model file. A ResNet-50 takes 94 MB.
	maxModelBytes = 256 << 20
)

// MarshalModel returns a safetensors file of flat tensors. A tensor is stored as float16 if
// that changes none of its values, and otherwise as float32. Equal arguments give equal
// bytes, so a model can be named by its hash.
func MarshalModel(meta map[string]string, tensors map[string][]float32) []byte {
	header := map[string]string{}
	maps.Copy(header, meta)
	header[modelFormatKey] = strconv.Itoa(modelFormat)
	views := make(map[string]flatTensor, len(tensors))
	for name, values := range tensors {
		views[name] = newFlatTensor(values)
	}
	data, err := safetensors.Serialize(views, header)
	if err != nil {
		panic(err) // It fails only if strings and integers cannot be written as JSON.
	}
	return data
}

// UnmarshalModel undoes MarshalModel. The caller checks sizes and values.
func UnmarshalModel(data []byte) (meta map[string]string, tensors map[string][]float32, err error) {
	if len(data) > maxModelBytes {
		return nil, nil, fmt.Errorf("model file has %d bytes, over the limit of %d", len(data), maxModelBytes)
	}
	size, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return nil, nil, fmt.Errorf("model file is damaged, so train again: %w", err)
	}
	meta = header.Metadata()
	format, err := strconv.Atoi(meta[modelFormatKey])
	if err != nil || format < 1 || format > modelFormat {
		return nil, nil, fmt.Errorf("model file has format %q and this version reads up to %d: upgrade, or train again",
			meta[modelFormatKey], modelFormat)
	}
	delete(meta, modelFormatKey)
	body := data[8+size:]
	tensors = map[string][]float32{}
	for name, info := range header.Tensors() {
		from, to := info.DataOffsets[0], info.DataOffsets[1]
		if from > to || to > uint64(len(body)) { // The library's own check of the offsets can overflow.
			return nil, nil, fmt.Errorf("model file is damaged, so train again: %q lies outside the file", name)
		}
		tensors[name], err = flatTensor{dtype: info.DType, data: body[from:to]}.values()
		if err != nil {
			return nil, nil, fmt.Errorf("model file is damaged, so train again: %q: %w", name, err)
		}
	}
	return meta, tensors, nil
}

// flatTensor implements safetensors.View.
type flatTensor struct {
	dtype safetensors.DType
	data  []byte
}

func newFlatTensor(values []float32) flatTensor {
	halves, rounded := Halve(nil, values), make([]float32, len(values))
	Widen(rounded, halves)
	if slices.Equal(rounded, values) {
		return flatTensor{dtype: safetensors.F16, data: halves}
	}
	return flatTensor{dtype: safetensors.F32, data: Floats(values).Bytes()}
}

func (t flatTensor) values() (values Floats, err error) {
	switch t.dtype {
	case safetensors.F16:
		values = make(Floats, len(t.data)/2)
		Widen(values, t.data)
	case safetensors.F32:
		err = values.UnmarshalBinary(t.data)
	default:
		err = errors.New("not a float16 or float32 tensor")
	}
	return values, err
}

func (t flatTensor) DType() safetensors.DType { return t.dtype }
func (t flatTensor) Shape() []uint64          { return []uint64{t.DataLen() / t.dtype.Size()} }
func (t flatTensor) Data() []byte             { return t.data }
func (t flatTensor) DataLen() uint64          { return uint64(len(t.data)) }
