package dataset_test

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"patchwork/dataset"
	"patchwork/learner"
)

// idx writes an array whose values count up from 0.
func idx(dimensions ...int) string {
	data, total := []byte{0, 0, 8, byte(len(dimensions))}, 1
	for _, length := range dimensions {
		data, total = binary.BigEndian.AppendUint32(data, uint32(length)), total*length
	}
	for i := range total {
		data = append(data, byte(i))
	}
	return string(data)
}

func idxFiles() files {
	return files{
		"train-images-idx3-ubyte.gz": gzipped(idx(3, 4, 4)),
		"train-labels-idx1-ubyte":    idx(3),
		"t10k-images.idx3-ubyte":     idx(2, 4, 4),
		"t10k-labels-idx1-ubyte.gz":  idx(2),
	}
}

func TestIDX(t *testing.T) {
	both := idxFiles()
	both["set.tar.gz"] = gzipped(tarred(idxFiles()))
	packed := files{"set.tar.gz": both["set.tar.gz"]}
	for name, contents := range map[string]files{"folder": idxFiles(), "tar": packed, "both": both} {
		set := load(t, contents, dataset.Options{})
		names, views, err := set.Split(4)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, name, names, "[n00 n01 n02 n03]")
		equal(t, name, set.Train.Targets, "[0 1 2]")
		equal(t, name, set.Test.Readings(views[1]).Pixels, "[2 3 6 7 18 19 22 23]")
	}
}

func TestBadIDX(t *testing.T) {
	const images, labels = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte"
	for _, c := range []struct{ file, content, want string }{
		{labels, "", "has no labels: put train-labels-idx1-ubyte"},
		{labels, idx(4), "has 3 images but"},
		{labels, idx(3, 4, 4), "not labels"},
		{images, idx(3, 4, 4)[:30], "declares 48 values and it holds 14"},
		{images, gzipped(idx(3, 4, 4))[:30], "truncated or damaged"},
		{images, "<html>", "does not start as an IDX file"},
		{images, "\x00\x00\x08\x03" + strings.Repeat("\xff", 12), "more than"},
		{images, idx(3, 5, 5), "images of 5x5x1 but"},
	} {
		contents := idxFiles()
		contents[c.file] = c.content
		if c.content == "" {
			delete(contents, c.file)
		}
		_, err := dataset.Load(dataset.Options{Path: folder(t, contents)})
		refused(t, err, c.want)
	}
	_, err := dataset.Load(dataset.Options{Path: t.TempDir()})
	refused(t, err, "holds no data")
	_, err = dataset.Load(dataset.Options{Path: "nowhere"})
	refused(t, err, "does not exist")
}

func TestPatchesTileTheImage(t *testing.T) {
	set := &dataset.Set{Scene: dataset.Scene{Image: &learner.Shape{Height: 28, Width: 28, Channels: 1}}}
	for nodes := 1; nodes <= 200; nodes++ {
		names, views, err := set.Split(nodes)
		if err != nil || len(views) != nodes || !slices.IsSorted(names) {
			t.Fatalf("%d nodes: %v, %v", nodes, names, err)
		}
		owners := make([]int, 28*28)
		for _, view := range views {
			p := view.Patch
			if p.Width*p.Height == 0 {
				t.Fatalf("%d nodes: patch %v is empty", nodes, *p)
			}
			for i := range p.Width * p.Height {
				owners[(p.Y+i/p.Width)*28+p.X+i%p.Width]++
			}
		}
		if slices.Min(owners) != 1 || slices.Max(owners) != 1 {
			t.Fatalf("%d nodes: some pixel has not exactly one owner", nodes)
		}
	}
	_, _, err := set.Split(785)
	refused(t, err, "lower `nodes`")
}

// cifarRecord is an image of one colour, (1, 2, 3).
func cifarRecord(labels ...byte) string {
	return string(labels) + strings.Repeat("\x01", 1024) + strings.Repeat("\x02", 1024) + strings.Repeat("\x03", 1024)
}

func TestCIFAR(t *testing.T) {
	ten := load(t, files{"cifar.tgz": gzipped(tarred(files{
		"bin/data_batch_1.bin": cifarRecord(9),
		"bin/data_batch_2.bin": cifarRecord(0) + cifarRecord(4),
		"bin/test_batch.bin":   cifarRecord(1),
		"bin/batches.meta.txt": "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n\n",
	}))}, dataset.Options{})
	equal(t, "labels", ten.Train.Targets, "[9 0 4]")
	equal(t, "name", ten.Scene.Target.Format(ten.Test.Targets[0]), "b")
	equal(t, "pixels", ten.Test.Readings(ten.Whole()).Pixels[:6], "[1 2 3 1 2 3]")

	hundred := load(t, files{"train.bin": cifarRecord(3, 99), "test.bin": cifarRecord(1, 42)}, dataset.Options{})
	equal(t, "fine labels", slices.Concat(hundred.Train.Targets, hundred.Test.Targets), "[99 42]")

	_, err := dataset.Load(dataset.Options{Path: folder(t, files{"data_batch_1.bin": cifarRecord(1)[:99]})})
	refused(t, err, "no whole number")
}

func picture(side int, c color.Color) string {
	var frame draw.Image = image.NewRGBA(image.Rect(0, 0, side, side))
	if _, grey := c.(color.Gray); grey {
		frame = image.NewGray(frame.Bounds())
	}
	draw.Draw(frame, frame.Bounds(), image.NewUniform(c), image.Point{}, draw.Src)
	var out strings.Builder
	_ = png.Encode(&out, frame)
	return out.String()
}

// classFolders has n pictures each of "dark" and "light". One is oversized.
func classFolders(under string, n int, light color.Color) files {
	contents := files{under + "dark/._0.png": "litter"}
	for i := range n {
		contents[fmt.Sprintf("%sdark/test%d.png", under, i)] = picture(4, color.Gray{})
		contents[fmt.Sprintf("%slight/%d.PNG", under, i)] = picture(4, light)
	}
	contents[under+"light/0.PNG"] = picture(9, light)
	return contents
}

func TestPictures(t *testing.T) {
	grey, red := color.Gray{Y: 200}, color.RGBA{R: 200, A: 255}
	folders := classFolders("train/", 16, red)
	maps.Copy(folders, classFolders("test/", 4, red))
	for _, c := range []struct {
		name     string
		contents files
		shape    string
	}{
		{"folders", folders, "{4 4 3}"},
		{"tars", files{
			"a_train.tar": tarred(classFolders("", 16, grey)), "a_test.tar": tarred(classFolders("./", 4, grey)),
		}, "{4 4 1}"},
		{"unsplit", classFolders("", 20, grey), "{4 4 1}"},
	} {
		set := load(t, c.contents, dataset.Options{})
		equal(t, c.name, *set.Scene.Image, c.shape)
		equal(t, c.name, []int{set.Train.Len(), set.Test.Len()}, "[32 8]")
		equal(t, c.name, set.Scene.Target.Classes, "[dark light]")
		if slices.IsSorted(set.Train.Targets) {
			t.Errorf("%s: the rows are still sorted by class", c.name)
		}
		r := set.Train.Readings(set.Whole())
		for row, class := range set.Train.Targets {
			equal(t, c.name, r.Pixels[row*r.Width], fmt.Sprint(200*class))
		}
	}
	folders["train/dark/cut.png"] = picture(4, red)[:50]
	_, err := dataset.Load(dataset.Options{Path: folder(t, folders)})
	refused(t, err, "cut.png: the image is truncated")
}

// sideways is a JPEG of 16x8 pixels, white on the left, whose EXIF says to turn it clockwise.
func sideways() string {
	frame := image.NewGray(image.Rect(0, 0, 16, 8))
	draw.Draw(frame, image.Rect(0, 0, 8, 8), image.White, image.Point{}, draw.Src)
	var out strings.Builder
	_ = jpeg.Encode(&out, frame, &jpeg.Options{Quality: 100})
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08" +
		"\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	return out.String()[:2] + exif + out.String()[2:]
}

func TestPicturesAreReadAsAViewerShowsThem(t *testing.T) {
	contents := files{}
	for i := range 5 {
		contents[fmt.Sprintf("a/%d.jpg", i)] = sideways()
		contents[fmt.Sprintf("b/%d.jpg", i)] = sideways()
	}
	set := load(t, contents, dataset.Options{})
	equal(t, "height, width and channels", *set.Scene.Image, "{16 8 1}")
	pixels := set.Train.Readings(set.Whole()).Pixels
	equal(t, "top right and bottom left", []uint8{pixels[7], pixels[15*8]}, "[255 0]")

	for c, want := range map[color.NRGBA]string{{}: "{255 255 255 255}", {R: 255, A: 128}: "{255 127 127 255}"} {
		frame, err := dataset.DecodeFrame([]byte(picture(2, c)))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "a transparent pixel", frame.At(0, 0), want)
	}
}

func TestFrameIsScaledThenCut(t *testing.T) {
	frame := image.NewGray(image.Rect(10, 10, 90, 90))
	draw.Draw(frame, image.Rect(50, 10, 90, 90), image.White, image.Point{}, draw.Src)
	scene := dataset.Scene{Image: &learner.Shape{Height: 8, Width: 8, Channels: 1}}
	for x, want := range map[int]string{0: "[0 0]", 6: "[255 255]"} {
		r, err := scene.Frame(dataset.View{Patch: &dataset.Patch{X: x, Y: 3, Width: 2, Height: 1}}, frame)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "patch", r.Pixels, want)
	}
	_, err := scene.Frame(dataset.View{}, frame)
	refused(t, err, "no patch")
}

func FuzzImageFiles(f *testing.F) {
	f.Add([]byte(idx(3, 2, 2)), []byte(idx(3)))
	f.Add([]byte(cifarRecord(1)), []byte("a b"))
	f.Add([]byte(tarred(idxFiles())), []byte{})
	f.Fuzz(func(_ *testing.T, a, b []byte) {
		for _, names := range [][2]string{
			{"images-idx3-ubyte", "labels-idx1-ubyte"}, {"data_batch_1.bin", "batches.meta.txt"}, {"a.tar", "b"},
		} {
			if set, err := dataset.LoadFS(fstest.MapFS{names[0]: {Data: a}, names[1]: {Data: b}}, "fuzz"); err == nil {
				set.Train.Readings(set.Whole())
			}
		}
	})
}
