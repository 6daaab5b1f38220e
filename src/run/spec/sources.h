// Fills a spec from the command line, CONVOY_* variables and a TOML file, and writes it as TOML.
#pragma once

#include "base/environment.h"
#include "run/spec/option.h"

namespace convoy {

// `arguments` are by key. They beat the variables, which beat the file that "config" names, and
// what the spec has been given already beats all three. It sets all that it can before it throws.
void read_options(OptionGroup& spec, const std::map<std::string, std::string>& arguments = {},
                  const Environment& environment = Environment());

// Every option that has a value, as a file for --config.
std::string as_toml(const OptionGroup& spec);

}  // namespace convoy
