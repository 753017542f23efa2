package manifest

// Traits are what a method can do. Code outside a method's own package asks
// for the trait that it depends on, and never for the method's name.
type Traits struct {
	// SharedHead means that one head answers from whichever latents are at hand,
	// and that nodes keep one another's training latents. A sink can then run the
	// head itself, and an island trains with whoever is present.
	SharedHead bool
	// Lockstep means that all nodes train and answer together, one step at a time.
	Lockstep bool
	// OwnRows means that each node holds whole rows of its own, and answers alone.
	// The manifest then has a [Pool], and a [Silo] for each node that was dealt rows.
	OwnRows bool
	// OneAnswer means that the nodes do not each give an answer to every sample.
	OneAnswer bool
	// Live means that the method can take readings as they happen.
	Live bool
}

// Traits returns what a resolved method can do.
func (m Method) Traits() Traits {
	switch {
	case m.Split == "rows":
		return Traits{OwnRows: true, OneAnswer: true}
	case m.Name == "relay":
		return Traits{SharedHead: true, Live: true}
	}
	return Traits{Lockstep: true, OneAnswer: m.Name == "vfl"}
}
