// The signals that ask a run to stop: TERM, USR1, USR2 and INT.
//
// They are blocked and left pending, never handled. So a second one changes nothing, none
// interrupts a write, and it does not matter which handlers MPI and NCCL install.
#pragma once

namespace convoy {

// For the calling thread, and the threads and processes that it starts afterwards.
void hold_stop_signals();
void release_stop_signals();

// "SIGTERM" and so on, or null if none has come.
const char* pending_stop_signal();
// Waits up to that long, less than a second, for one, and removes it. Returns its number or 0.
int take_stop_signal(double seconds);

}  // namespace convoy
