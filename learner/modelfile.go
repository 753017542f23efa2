package learner

import (
	"fmt"
	"maps"

	"github.com/nlpodyssey/safetensors"
)

const (
	modelFormatKey = "patchwork_format"
	modelFormat    = "1"
	// MaxModelBytes caps a model file. A ResNet-50 takes 94 MB.
	MaxModelBytes = 256 << 20
)

// MarshalModel returns a safetensors file of flat float32 tensors. Equal
// arguments give equal bytes, so a model can be named by its hash.
func MarshalModel(meta map[string]string, tensors map[string][]float32) []byte {
	header := map[string]string{}
	maps.Copy(header, meta)
	header[modelFormatKey] = modelFormat
	views := make(map[string]flatTensor, len(tensors))
	for name, values := range tensors {
		views[name] = values
	}
	data, err := safetensors.Serialize(views, header)
	if err != nil {
		panic(err) // It fails only if strings and integers cannot be written as JSON.
	}
	return data
}

// UnmarshalModel undoes MarshalModel. The caller checks sizes and values.
func UnmarshalModel(data []byte) (meta map[string]string, tensors map[string][]float32, err error) {
	if len(data) > MaxModelBytes {
		return nil, nil, fmt.Errorf("model file has %d bytes, over the limit of %d", len(data), MaxModelBytes)
	}
	size, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return nil, nil, fmt.Errorf("model file is damaged, so train again: %w", err)
	}
	meta = header.Metadata()
	if format := meta[modelFormatKey]; format != modelFormat {
		return nil, nil, fmt.Errorf("model file has format %q and this version reads %q: upgrade, or train again", format, modelFormat)
	}
	delete(meta, modelFormatKey)
	body := data[8+size:]
	tensors = map[string][]float32{}
	for name, info := range header.Tensors() {
		from, to := info.DataOffsets[0], info.DataOffsets[1]
		var values Floats
		// The library's own check of the offsets can overflow.
		if info.DType != safetensors.F32 || to > uint64(len(body)) || values.UnmarshalBinary(body[from:to]) != nil {
			return nil, nil, fmt.Errorf("model file is damaged, so train again: %q is not a float32 tensor within the file", name)
		}
		tensors[name] = values
	}
	return meta, tensors, nil
}

// flatTensor implements safetensors.View.
type flatTensor []float32

func (t flatTensor) DType() safetensors.DType { return safetensors.F32 }
func (t flatTensor) Shape() []uint64          { return []uint64{uint64(len(t))} }
func (t flatTensor) Data() []byte             { return Floats(t).Bytes() }
func (t flatTensor) DataLen() uint64          { return 4 * uint64(len(t)) }
