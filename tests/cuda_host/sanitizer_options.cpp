// MPI and cuDNN keep memory to the end, and CUDA's libraries map addresses that ASan reserves. The
// program and the module each have their own copy of the code that they share. Noting where each
// block was allocated takes a fifth of the time; ASAN_OPTIONS=malloc_context_size=30 brings it
// back.
extern "C" const char* __asan_default_options() {  // NOLINT
  return "detect_leaks=0:protect_shadow_gap=0:detect_odr_violation=0:malloc_context_size=0";
}
