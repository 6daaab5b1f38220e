#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "run/comm/tcp/rendezvous.h"

namespace convoy::tcp {

std::string choose_address(const std::string& wish, const std::vector<Interface>& interfaces) {
  if (wish.empty()) {
    return "";
  }
  const bool others = wish.starts_with('^');
  const bool exact = wish.substr(others ? 1 : 0).starts_with('=');
  const std::vector<std::string> names = split(wish, "^=,");
  // Earlier names come first, and loopback last, since no other host can reach it.
  const auto place = [&](const Interface& interface) {
    const auto match = std::ranges::find_if(names, [&](const std::string& name) {
      return exact ? interface.name == name : interface.name.starts_with(name);
    });
    const bool unwanted = (match == names.end()) != others;
    return std::tuple(unwanted, is_loopback(interface.address), match - names.begin());
  };
  const auto best = std::ranges::min_element(interfaces, {}, place);
  if (best == interfaces.end() || std::get<0>(place(*best))) {
    std::vector<std::string> known(interfaces.size());
    std::ranges::transform(interfaces, known.begin(), &Interface::name);
    throw InputError(
        "NCCL_SOCKET_IFNAME={} matches none of this host's interfaces ({}); correct "
        "or unset it",
        wish, join(known, ", "));
  }
  return best->address;
}

}  // namespace convoy::tcp
