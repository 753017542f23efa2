package learner_test

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"patchwork/learner"
)

func smallModelFile() (data []byte, meta map[string]string, tensors map[string][]float32) {
	meta = map[string]string{"kind": "head", "slots": "16"}
	tensors = map[string][]float32{"weights": {1, -2.5, 3}, "bias": {0.1}, "empty": {}}
	return learner.MarshalModel(meta, tensors), meta, tensors
}

func TestModelFileRoundTripsAndIsDeterministic(t *testing.T) {
	data, meta, tensors := smallModelFile()
	gotMeta, gotTensors, err := learner.UnmarshalModel(data)
	if err != nil || !reflect.DeepEqual(gotMeta, meta) || !reflect.DeepEqual(gotTensors, tensors) {
		t.Fatalf("got %v, %v, %v", gotMeta, gotTensors, err)
	}
	for range 20 {
		if !bytes.Equal(learner.MarshalModel(meta, tensors), data) {
			t.Fatal("the same model gave other bytes")
		}
	}
}

func TestBadModelFilesNameTheCause(t *testing.T) {
	data, _, _ := smallModelFile()
	for cause, bad := range map[string][]byte{
		"damaged":                  data[:len(data)-1],
		`format "3"`:               bytes.Replace(data, []byte(`format":"2"`), []byte(`format":"3"`), 1),
		"not a float16 or float32": bytes.Replace(data, []byte("F32"), []byte("I32"), 1),
	} {
		if _, _, err := learner.UnmarshalModel(bad); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func FuzzUnmarshalModel(f *testing.F) {
	data, _, _ := smallModelFile()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		meta, tensors, err := learner.UnmarshalModel(data)
		if err != nil {
			return
		}
		_, again, err := learner.UnmarshalModel(learner.MarshalModel(meta, tensors))
		if err != nil || len(again) != len(tensors) {
			t.Errorf("an accepted model does not round-trip: %v", err)
		}
	})
}

func FuzzFloats(f *testing.F) {
	f.Add([]byte{0, 0, 0x80, 0x3f})
	f.Add([]byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		var values learner.Floats
		err := values.UnmarshalBinary(data)
		again, _ := values.MarshalBinary()
		if (err == nil) != (len(data)%4 == 0) || (err == nil && !bytes.Equal(again, data)) {
			t.Errorf("%x came back as %x, %v", data, again, err)
		}
	})
}

func TestFloatsTravelAsOneByteString(t *testing.T) {
	data, err := cbor.Marshal(learner.Floats{1, -2})
	if err != nil || !bytes.Equal(data, []byte{0x48, 0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0}) {
		t.Errorf("got %x, %v", data, err)
	}
}

func TestHalveAppendsAndWidenRestores(t *testing.T) {
	data, values := learner.Halve([]byte{9}, []float32{1, -0.5}), make([]float32, 2)
	if !bytes.Equal(data, []byte{9, 0, 0x3c, 0, 0xb8}) {
		t.Errorf("got %x", data)
	}
	learner.Widen(values, data[1:])
	wantClose(t, "values", values, 1, -0.5)
}

func TestSane(t *testing.T) {
	for _, bad := range []float32{nan, float32(math.Inf(-1)), 65505, -1e9} {
		if learner.Sane([]float32{0, bad}) {
			t.Errorf("%v passed", bad)
		}
	}
	if !learner.Sane([]float32{0, -65504, 1e-40}) {
		t.Error("good weights failed")
	}
}
