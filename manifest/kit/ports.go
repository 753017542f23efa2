package kit

import (
	"errors"
	"fmt"
	"net"
)

// ports returns count ports from first up, or if first is 0, as many distinct
// ones that are free now.
func ports(first, count int) ([]int, error) {
	if first < 0 || first > 65536-count {
		return nil, fmt.Errorf("%d ports from %d do not fit: give `port` 1 to %d, or 0 for any free ports",
			count, first, 65536-count)
	}
	ports := make([]int, count)
	for i := range ports {
		ports[i] = first + i
		if first == 0 {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, errors.Join(errors.New("cannot find a free port: give `port`"), err)
			}
			defer func() { _ = listener.Close() }() // Held to the end, or the next might repeat it.
			ports[i] = listener.Addr().(*net.TCPAddr).Port
		}
	}
	return ports, nil
}
