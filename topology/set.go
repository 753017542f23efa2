package topology

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// Set is a set of slots, one bit each. The nil Set is empty, and trailing
// zero bytes carry no meaning.
type Set []byte

// SetOf returns the set of the given slots.
func SetOf(slots ...int) Set {
	var s Set
	for _, slot := range slots {
		s.Add(slot)
	}
	return s
}

// Full returns the set of the first n slots.
func Full(n int) Set {
	s := make(Set, (n+7)/8)
	for slot := range n {
		s.Add(slot)
	}
	return s
}

// Has reports whether slot is in s. A negative slot never is.
func (s Set) Has(slot int) bool {
	return slot >= 0 && s.at(slot>>3)&(1<<(slot&7)) != 0
}

// Len returns the number of slots in s.
func (s Set) Len() int {
	n := 0
	for _, b := range s {
		n += bits.OnesCount8(b)
	}
	return n
}

// All yields the slots in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, b := range s {
			for ; b != 0; b &= b - 1 {
				if !yield(i<<3 + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}

// Covers reports whether every slot of t is in s.
func (s Set) Covers(t Set) bool {
	for i, b := range t {
		if b&^s.at(i) != 0 {
			return false
		}
	}
	return true
}

// Equal reports whether s and t hold the same slots.
func (s Set) Equal(t Set) bool { return s.Covers(t) && t.Covers(s) }

// Clone returns a copy that shares no memory with s.
func (s Set) Clone() Set { return slices.Clone(s) }

// Union returns a new set of the slots in s or t.
func (s Set) Union(t Set) Set {
	u := s.Clone()
	u.Merge(t)
	return u
}

// Intersect returns a new set of the slots in both s and t.
func (s Set) Intersect(t Set) Set {
	u := s.Clone()
	for i := range u {
		u[i] &= t.at(i)
	}
	return u
}

// Minus returns a new set of the slots in s but not in t.
func (s Set) Minus(t Set) Set {
	u := s.Clone()
	for i := range u {
		u[i] &^= t.at(i)
	}
	return u
}

// String lists the slots, as in "[0 3 4]".
func (s Set) String() string { return fmt.Sprint(slices.Collect(s.All())) }

// Add puts slot, which must not be negative, in s.
func (s *Set) Add(slot int) {
	s.grow(slot>>3 + 1)
	(*s)[slot>>3] |= 1 << (slot & 7)
}

// Remove takes slot out of s.
func (s *Set) Remove(slot int) {
	if s.Has(slot) {
		(*s)[slot>>3] &^= 1 << (slot & 7)
	}
}

// Merge puts every slot of t in s.
func (s *Set) Merge(t Set) {
	s.grow(len(t))
	for i, b := range t {
		(*s)[i] |= b
	}
}

func (s Set) at(i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func (s *Set) grow(bytes int) {
	for len(*s) < bytes {
		*s = append(*s, 0)
	}
}
