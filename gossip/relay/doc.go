// Package relay is Patchwork's own method of learning and predicting. Each node encodes its readings into latents of a
// few bytes, and one head turns whichever latents a node has into a prediction.
//
// Training follows an order from the operator:
//
//  1. Each node fits an encoder alone, and publishes it with its training latents as a table (table_maker.go).
//  2. Every node works out from the data and the links which nodes are to train the head (plan.go), and sends the
//     tables towards that crew (router.go).
//  3. The crew joins the tables (corpus.go), trains the head (train.go), and offers it unless the installed head is
//     better (judge.go).
//
// To predict, each node encodes its reading (sensor.go), spreads the latent over its island (serve.go), and runs the
// head on the latents that reach it (answer.go).
//
// A mesh with no labels predicts its own sensors by the same steps. Its tables hold readings and its head is a
// forecaster (forecast.go, forecast_train.go), and its nodes call for runs themselves (caller.go).
//
// The package reaches the network and the store only through [gossip.Mesh]. It opens no socket or file, reads no clock
// and draws no global randomness.
package relay
