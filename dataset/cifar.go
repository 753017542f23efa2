package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"patchwork/learner"
)

var (
	cifarShape = learner.Shape{Height: 32, Width: 32, Channels: 3}
	// The first group matches CIFAR-10's files, the second CIFAR-100's.
	cifarName = regexp.MustCompile(`^(?:(data_batch_\d+|test_batch)|(train|test))\.bin$`)
)

func isCIFAR(f file) bool { return cifarName.MatchString(f.base()) }

// A cifarLayout is what differs between CIFAR-10 and CIFAR-100. A record is
// its labels, coarse to fine, then a plane each of red, green and blue.
type cifarLayout struct {
	labels, classes int
	names           string // the file that names the classes
}

func cifarLayoutOf(f file) cifarLayout {
	if cifarName.FindStringSubmatch(f.base())[1] != "" {
		return cifarLayout{labels: 1, classes: 10, names: "batches.meta.txt"}
	}
	return cifarLayout{labels: 2, classes: 100, names: "fine_label_names.txt"}
}

func readCIFAR(s *Set, train, test, all []file) error {
	layout := cifarLayoutOf(train[0])
	files := slices.Concat(train, test)
	batches := make([]Part, len(files))
	err := each(len(files), func(i int) error {
		if cifarLayoutOf(files[i]) != layout {
			return fmt.Errorf("%s and %s mix CIFAR-10 and CIFAR-100: give `data` a folder with one data set",
				files[0].name, files[i].name)
		}
		data, err := files[i].read()
		if err != nil {
			return err
		}
		batches[i], err = layout.decode(data)
		if err != nil {
			return files[i].damaged(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Train, s.Test = joinBatches(batches[:len(train)]), joinBatches(batches[len(train):])

	s.Scene.Target.Classes = numberedClasses(s)
	if found := filter(all, func(f file) bool { return f.base() == layout.names }); len(found) > 0 {
		text, err := found[0].read()
		if err != nil {
			return err
		}
		s.Scene.Target.Classes = strings.Fields(string(text))
		if len(s.Scene.Target.Classes) != layout.classes {
			return found[0].damaged(fmt.Errorf("it should name %d classes", layout.classes))
		}
	}
	return nil
}

func (l cifarLayout) decode(data []byte) (Part, error) {
	record, plane := l.labels+cifarShape.Size(), cifarShape.Height*cifarShape.Width
	if len(data) == 0 || len(data)%record != 0 {
		return Part{}, fmt.Errorf("its %d bytes are no whole number of %d-byte images", len(data), record)
	}
	rows := len(data) / record
	part := Part{Targets: make([]float32, rows), shape: cifarShape, pixels: make([]uint8, 0, rows*cifarShape.Size())}
	for row := range rows {
		class, planes := data[row*record+l.labels-1], data[row*record+l.labels:]
		if int(class) >= l.classes {
			return Part{}, fmt.Errorf("image %d has class %d of %d", row, class, l.classes)
		}
		part.Targets[row] = float32(class)
		for i := range plane {
			part.pixels = append(part.pixels, planes[i], planes[plane+i], planes[2*plane+i])
		}
	}
	return part, nil
}

func joinBatches(batches []Part) Part {
	var targets [][]float32
	var pixels [][]uint8
	for _, batch := range batches {
		targets, pixels = append(targets, batch.Targets), append(pixels, batch.pixels)
	}
	return Part{Targets: slices.Concat(targets...), shape: cifarShape, pixels: slices.Concat(pixels...)}
}
