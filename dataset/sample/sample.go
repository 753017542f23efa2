// Package sample embeds a part of MNIST, so that the demo needs no download.
// mnist/NOTICE credits it, and scripts/make-sample.sh makes it.
//
// It adds 2.5 MB to a binary: the sensors' daemon may not import it.
package sample

import (
	"embed"

	"patchwork/dataset"
)

// Credit names the sample's authors and licence, for display beside it.
const Credit = "MNIST by Y. LeCun, C. Cortes and C. J. C. Burges, CC BY-SA 3.0"

//go:embed mnist/*.gz
var files embed.FS

// Load returns the first 13,400 training and 2,000 test digits of MNIST.
func Load() *dataset.Set {
	set, err := dataset.LoadFS(files, "the embedded sample")
	if err != nil {
		panic(err) // The files are part of the program.
	}
	return set
}
