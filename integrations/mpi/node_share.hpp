// How the ranks on one node share out its cores and GPUs.
#pragma once

#include "integrations/mpi/communicator.hpp"

#include <tandem/options.hpp>

namespace tandem::detail {

// Every rank calls this together.
options share_of_node(options given, const communicator& ranks);

}  // namespace tandem::detail
