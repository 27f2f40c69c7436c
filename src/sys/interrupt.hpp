#pragma once

namespace gpuenv {

// Turns SIGINT, SIGTERM and SIGHUP into a flag that long loops poll, so that staging is cleaned up
// on the way out. A second signal ends the process at once.
void catch_interrupts();
bool interrupted();
void throw_if_interrupted();
// If a signal was caught, ends the process by it, as its parent expects.
void die_if_interrupted();

}  // namespace gpuenv
