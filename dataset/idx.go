package dataset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"patchwork/learner"
)

// idxName matches train-images-idx3-ubyte and its common respellings.
var idxName = regexp.MustCompile(`(images|labels)[-._]idx\d[-._]ubyte$`)

func isIDX(f file) bool { return idxName.MatchString(f.base()) }

// An idxArray is an IDX file of unsigned bytes: a magic number, the length of
// each dimension, and the values.
type idxArray struct {
	name       string
	dimensions []int
	values     []uint8
}

func readIDX(s *Set, train, test, _ []file) error {
	files, err := idxPair(train)
	if err != nil {
		return err
	}
	if len(test) > 0 {
		more, err := idxPair(test)
		if err != nil {
			return err
		}
		files = append(files, more...)
	}
	arrays := make([]idxArray, len(files))
	err = each(len(files), func(i int) error {
		data, err := files[i].read()
		if err != nil {
			return err
		}
		arrays[i], err = decodeIDX(data)
		if err != nil {
			return files[i].damaged(err)
		}
		arrays[i].name = files[i].name
		return nil
	})
	if err != nil {
		return err
	}
	s.Train, err = idxPart(arrays[0], arrays[1])
	if err != nil {
		return err
	}
	if len(test) > 0 {
		s.Test, err = idxPart(arrays[2], arrays[3])
		if err != nil {
			return err
		}
		if s.Test.shape != s.Train.shape {
			return fmt.Errorf("%s has images of %s but %s has %s: use files of one data set",
				files[0].name, describeShape(s.Train.shape), files[2].name, describeShape(s.Test.shape))
		}
	}
	s.Scene.Target.Classes = numberedClasses(s)
	return nil
}

// idxPair picks the file of images and the file of labels, in that order. Of a
// file and its gzipped copy it takes the first.
func idxPair(files []file) ([]file, error) {
	var pair []file
	for _, kind := range []string{"images", "labels"} {
		found := filter(files, func(f file) bool { return idxName.FindStringSubmatch(f.base())[1] == kind })
		if len(found) == 0 {
			twin := strings.NewReplacer("images", "labels", "labels", "images", "idx3", "idx1", "idx1", "idx3")
			want := twin.Replace(files[0].base())
			return nil, fmt.Errorf("%s has no %s: put %s, gzipped or not, beside it and give `data` their folder",
				files[0].name, kind, want)
		}
		for _, other := range found[1:] {
			if other.path != found[0].path+".gz" {
				return nil, fmt.Errorf("%s and %s both hold %s: give `data` a folder with one data set",
					found[0].name, other.name, kind)
			}
		}
		pair = append(pair, found[0])
	}
	return pair, nil
}

func decodeIDX(data []byte) (idxArray, error) {
	const unsignedBytes = "\x00\x00\x08"
	if len(data) < 4 || string(data[:3]) != unsignedBytes || data[3] == 0 {
		return idxArray{}, errors.New("it does not start as an IDX file of bytes does")
	}
	start := 4 + 4*int(data[3])
	if len(data) < start {
		return idxArray{}, errors.New("it ends within its header")
	}
	array := idxArray{values: data[start:]}
	total := int64(1)
	for at := 4; at < start; at += 4 {
		length := int64(binary.BigEndian.Uint32(data[at:]))
		total *= length
		if total == 0 || total > maxBytes {
			return idxArray{}, fmt.Errorf("its header declares no values, or more than %d", maxBytes)
		}
		array.dimensions = append(array.dimensions, int(length))
	}
	if int64(len(array.values)) != total {
		return idxArray{}, fmt.Errorf("its header declares %d values and it holds %d", total, len(array.values))
	}
	return array, nil
}

func idxPart(images, labels idxArray) (Part, error) {
	d := images.dimensions
	if len(d) == 3 {
		d = append(d, 1)
	}
	switch {
	case len(d) != 4 || (d[3] != 1 && d[3] != 3):
		return Part{}, fmt.Errorf("%s holds an array of %v, not grey or colour images: "+
			"check that the files were not swapped", images.name, d)
	case len(labels.dimensions) != 1:
		return Part{}, fmt.Errorf("%s holds an array of %v, not labels: check that the files were not swapped",
			labels.name, labels.dimensions)
	case d[0] != len(labels.values):
		return Part{}, fmt.Errorf("%s has %d images but %s has %d labels: use files of one data set",
			images.name, d[0], labels.name, len(labels.values))
	}
	shape := learner.Shape{Height: d[1], Width: d[2], Channels: d[3]}
	part := Part{Targets: make([]float32, d[0]), shape: shape, pixels: images.values}
	for row, label := range labels.values {
		part.Targets[row] = float32(label)
	}
	return part, nil
}
