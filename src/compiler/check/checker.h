// Runs a case on a back end and on the reference, and compares all of memory.
#pragma once

#include <optional>
#include <string>

#include "compiler/backend/reference/cases.h"
#include "compiler/runtime/backend.h"

namespace convoy {

// What is wrong, if anything, starting with the operation's and the case's name.
std::optional<std::string> check_case(const Case& entry, Precision precision, Backend& subject,
                                      Backend& reference);

}  // namespace convoy
