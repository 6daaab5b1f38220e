// One process that starts several ranks.
#pragma once

#include <functional>

namespace convoy {

// Runs work(0), work(1) and so on in child processes, and passes stop signals on to them. Returns
// the status of the first that fails, and then ends the others. Nothing may have started a thread,
// MPI or CUDA yet.
int run_in_children(int count, const std::function<int(int)>& work);

// Returns `count()`, from 0 to 255, from a child process, so that this one stays fit to spawn.
int count_in_child(const std::function<int()>& count);

}  // namespace convoy
