// Package wire defines what travels and what is stored: the messages between neighbours, a sink's requests and their
// replies, the catalogue's entries and a node's records. All of it is CBOR. Most types have numbered fields, so a later
// release can add a field that an earlier one ignores. The types marked toarray are arrays, which are smaller but
// cannot gain a field.
//
// The package holds data and the checks on it. It imports nothing above topology, so that a sink can speak to a node
// without linking one.
package wire
