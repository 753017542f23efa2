//go:build !amd64

package kernel

// Where there is no assembly, the twins do nothing and the Go loops do it all.

func axpySIMD(_, _ []float32, _ float32) int                        { return 0 }
func affineSIMD(_, _ []float32, _, _ float32) int                   { return 0 }
func subSIMD(_, _, _ []float32) int                                 { return 0 }
func mulSIMD(_, _, _ []float32) int                                 { return 0 }
func mulAddSIMD(_, _, _ []float32) int                              { return 0 }
func maxSIMD(_, _, _ []float32) int                                 { return 0 }
func sumSIMD(_ []float32) (int, float32)                            { return 0, 0 }
func dotSIMD(_, _ []float32) (int, float32)                         { return 0, 0 }
func reluSIMD(_, _ []float32) int                                   { return 0 }
func addReLUSIMD(_, _, _ []float32) int                             { return 0 }
func reluGradSIMD(_, _, _ []float32) int                            { return 0 }
func expSIMD(_, _ []float32) int                                    { return 0 }
func squashSIMD(_, _ []float32, _ float32) int                      { return 0 }
func tanhGradSIMD(_, _, _ []float32) int                            { return 0 }
func gateGradSIMD(_, _, _, _ []float32) int                         { return 0 }
func momentsSIMD(_, _, _, _ []float32) int                          { return 0 }
func rescaleSIMD(_, _, _, _ []float32, _ float32) int               { return 0 }
func rescaleGradSIMD(_, _, _, _, _, _, _ []float32, _ float32) int  { return 0 }
func blendSIMD(_, _, _, _, _ []float32) int                         { return 0 }
func greatestSIMD(_ []float32, _ []uint8, _, _, _, _ []float32) int { return 0 }
func greatestGradSIMD(_, _ []float32, _ []uint8, _ uint8) int       { return 0 }
func adamSIMD(_, _, _, _ []float32, _ *AdamStep) int                { return 0 }
func halveSIMD(_ []float32, _ []byte) int                           { return 0 }
func widenSIMD(_ []float32, _ []byte) int                           { return 0 }
func transposeSIMD(_ []float32, _ Block) bool                       { return false }
func gatherPixelsSIMD(_ []float32, _ []uint8, _ int, _ []int) bool  { return false }
