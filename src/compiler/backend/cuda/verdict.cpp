#include "compiler/backend/cuda/verdict.h"

#include "base/json.h"

namespace convoy::cuda {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Verdict, choice, plans, without, dropped, lasting)

std::string print_verdicts(const Verdicts& verdicts) { return as_json(verdicts) + "\n"; }

Verdicts parse_verdicts(const std::string& text) {
  return parse_record<Verdicts>(text).value_or(Verdicts());
}

}  // namespace convoy::cuda
