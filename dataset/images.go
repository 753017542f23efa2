package dataset

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"patchwork/internal/plural"
	"patchwork/learner"
)

// An imageFormat knows its files by name, and reads the training and the test
// files together because they must agree on size and classes.
type imageFormat struct {
	owns func(file) bool
	read func(s *Set, train, test, all []file) error
}

var imageFormats = []imageFormat{
	{isIDX, readIDX},
	{isCIFAR, readCIFAR},
	{isPicture, readPictures},
}

func isImage(f file) bool {
	return slices.ContainsFunc(imageFormats, func(format imageFormat) bool { return format.owns(f) })
}

func loadImages(options Options, files []file) (*Set, error) {
	found := slices.IndexFunc(imageFormats, func(f imageFormat) bool { return slices.ContainsFunc(files, f.owns) })
	if found < 0 {
		return nil, fmt.Errorf("%s holds no data that Patchwork reads: "+
			"give `data` IDX files (train-images-idx3-ubyte and the like), "+
			"CIFAR binary batches, PNG or JPEG images in a folder for each class, or tables (CSV, .dat or .xlsx)",
			options.Path)
	}
	if options.AboutTables() {
		return nil, fmt.Errorf("%s holds images, which have no columns: "+
			"leave out `label`, `node` and the other options for tables", options.Path)
	}
	format := imageFormats[found]
	train := filter(files, func(f file) bool { return format.owns(f) && !isTest(f) })
	test := filter(files, func(f file) bool { return format.owns(f) && isTest(f) })
	if options.Test != "" {
		others, err := list(options.Test)
		if err != nil {
			return nil, fmt.Errorf("`test`: %w", err)
		}
		test = filter(others, format.owns)
		if marked := filter(test, isTest); len(marked) > 0 {
			test = marked
		}
		if len(test) == 0 {
			return nil, fmt.Errorf("%s holds no images of the kind that %s does: give `test` the same format as `data`",
				options.Test, options.Path)
		}
	}
	if len(train) == 0 {
		return nil, fmt.Errorf("%s holds only test data: "+
			"put the training files (train-*) beside it, and give `data` their folder", options.Path)
	}

	s := &Set{Scene: Scene{Target: Target{Name: "label"}, Block: 1}, Unsplit: len(test) == 0}
	if err := format.read(s, train, test, files); err != nil {
		return nil, err
	}
	if int64(len(s.Train.pixels))+int64(len(s.Test.pixels)) > maxBytes {
		return nil, tooLarge(options.Path)
	}
	if classes := len(s.Scene.Target.Classes); classes < 2 || classes > MaxClasses {
		return nil, fmt.Errorf("%s has %s of image: "+
			"give it from 2 to %d (for PNG and JPEG files, a folder each)",
			options.Path, plural.Of(classes, "class"), MaxClasses)
	}
	if s.Unsplit {
		s.whole = s.Train.Pick(shuffled(s.Train.Len()))
		s.holdOut(testShare)
	}
	s.Scene.Image = new(s.Train.shape)
	return s, nil
}

// isTest reports whether a file's path marks it as test data, as
// t10k-images-idx3-ubyte, test_batch.bin and cats_test.tar/cat/1.png do. The
// innermost mark counts. A picture's own name and its class's say nothing.
func isTest(f file) bool {
	at := f.path
	if isPicture(f) {
		at = path.Dir(path.Dir(at))
	}
	isBreak := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, word := range slices.Backward(strings.FieldsFunc(strings.ToLower(at), isBreak)) {
		switch word {
		case "test", "testing", "t10k":
			return true
		case "train", "training":
			return false
		}
	}
	return false
}

// numberedClasses names the classes of a format that only numbers them.
func numberedClasses(s *Set) []string {
	classes := make([]string, 1+int(slices.Max(slices.Concat(s.Train.Targets, s.Test.Targets))))
	for class := range classes {
		classes[class] = strconv.Itoa(class)
	}
	return classes
}

func describeShape(s learner.Shape) string {
	return fmt.Sprintf("%dx%dx%d", s.Width, s.Height, s.Channels)
}
