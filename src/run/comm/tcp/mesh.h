// Has Gloo connect every rank to every other, by way of the rendezvous's connections.
#pragma once

#include <gloo/context.h>
#include <memory>

#include "run/comm/tcp/rendezvous.h"

namespace convoy::tcp {

// Every rank gets every rank's address for every other, so the exchange grows with the cube.
inline constexpr int kMostRanks = 256;

// All ranks call it together.
std::shared_ptr<gloo::Context> connect_all(const Connections& connections, int rank, int size,
                                           double timeout);

}  // namespace convoy::tcp
