// Convoy as a library: a function for each command, which takes a spec and returns a struct.
//
// Nothing in it prints or ends the process. It tells an Observer, and throws an Error, or an
// InputError if the request is at fault. All ranks call a function that takes a Session.
#pragma once

#include "run/api/bench.h"
#include "run/api/doctor.h"
#include "run/api/evaluate.h"
#include "run/api/export.h"
#include "run/api/inspect.h"
#include "run/api/json_results.h"
#include "run/api/launch.h"
#include "run/api/model.h"
#include "run/api/pack.h"
#include "run/api/plan.h"
#include "run/api/predict.h"
#include "run/api/preview.h"
#include "run/api/report.h"
#include "run/api/train.h"
#include "run/api/triage.h"
#include "run/setup/build_info.h"
#include "run/spec/python_keywords.h"
#include "run/spec/sources.h"
#include "run/spec/suggestions.h"
