package topology

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetAgreesWithAWord(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	of := func(word uint64) (s Set) {
		for slot := range 64 {
			if word>>slot&1 == 1 {
				s.Add(slot)
			}
		}
		return s
	}
	for range 1000 {
		a, b := rng.Uint64()>>rng.IntN(65), rng.Uint64()>>rng.IntN(65)
		s, u := of(a), append(of(b), make(Set, rng.IntN(3))...)
		if !s.Union(u).Equal(of(a|b)) || !s.Intersect(u).Equal(of(a&b)) || !s.Minus(u).Equal(of(a&^b)) ||
			s.Covers(u) != (b&^a == 0) || s.Equal(u) != (a == b) {
			t.Fatalf("wrong algebra on %v and %v", s, u)
		}
		if !s.Equal(of(a)) || !u.Equal(of(b)) {
			t.Fatalf("an operation changed its operands %v and %v", s, u)
		}
	}
}

func TestSetMembership(t *testing.T) {
	s := SetOf(17, 0, 8, 8, 3)
	s.Remove(3)
	s.Remove(99)
	if got := slices.Collect(s.All()); !slices.Equal(got, []int{0, 8, 17}) || s.Len() != 3 {
		t.Errorf("got %v of length %d", got, s.Len())
	}
	if s.Has(Sink) || s.Has(99) || !s.Has(17) {
		t.Errorf("wrong membership in %v", s)
	}
	if got := Full(9).String(); got != "[0 1 2 3 4 5 6 7 8]" {
		t.Errorf("Full(9) = %s", got)
	}
}
