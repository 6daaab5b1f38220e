#include "tests/cuda_host/stand_in/stand_in.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>

// MPI and cuDNN keep memory to the end, and CUDA's libraries map addresses that ASan reserves.
extern "C" const char* __asan_default_options() {  // NOLINT
  return "detect_leaks=0:protect_shadow_gap=0";
}

namespace convoy::stand_in {

void violation(const std::string& what) {
  std::fprintf(stderr, "stand-in: %s\n", what.c_str());
  std::abort();
}

std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

bool faulty(std::string_view fault) { return setting("STAND_IN_FAULT", "") == fault; }

void trace(std::string_view line) {
  if (const char* path = std::getenv("STAND_IN_TRACE")) {
    std::ofstream(path, std::ios::app) << line << '\n';
  }
}

std::mt19937_64& chance() {
  static std::mt19937_64 generator(std::stoull(setting("STAND_IN_SEED", "0")));
  return generator;
}

}  // namespace convoy::stand_in
