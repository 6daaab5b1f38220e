// What the page of one run and that of several both have.
#pragma once

#include "run/report/history.h"

namespace convoy {

std::string capitalised(std::string text);
std::string axis_title(const Metric& metric);
// The one that the weights are chosen by, and then the task's other main ones.
std::vector<Metric> headline_metrics(const History& run, std::vector<Metric> telling);
std::string facts_row(const std::string& cards);
std::string test_data_notice(const std::vector<History>& runs);
// `beside` stands next to the table by class.
std::string findings(const Diagnosis& diagnosis, const std::string& when,
                     const std::string& beside);
std::string findings_of(const History& run);

}  // namespace convoy
