#include "base/error.h"
#include "datasets/importers.h"

convoy::Source convoy::import_datadings(const Found& found) {
  throw InputError(
      "this Convoy was built without msgpack-cxx, and so cannot read {}; install it and "
      "build again",
      found->tree.name());
}
