package p2p

import "errors"

// The ways in which a call or a link fails. Test for them with [errors.Is].
var (
	// ErrUnreachable also matches syscall.ECONNREFUSED if the machine answered
	// and no daemon listens there.
	ErrUnreachable = errors.New("no node answers")
	ErrWrongKey    = errors.New("a different key answers")
	ErrRefused     = errors.New("the node refuses this key")
	ErrSilent      = errors.New("no answer")
	ErrVersion     = errors.New("it speaks another version of the protocol")
	ErrClone       = errors.New("two devices use one key")
)
