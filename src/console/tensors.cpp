#include <algorithm>
#include <set>

#include "console/operations.h"
#include "debug/step.h"
#include "platform/fields.h"
#include "platform/jobs/staging.h"
#include "platform/platform.h"

namespace clary::console {
namespace {

using namespace platform;

// Most summaries hold a loss alone. Of those large enough to hold a tensor, an even sample, and the last,
// which shows how a run went wrong.
std::vector<ObjectInfo> summaries_to_read(ObjectStore& objects, const Location& trial) {
  constexpr int64_t smallest = 400;
  constexpr int64_t largest = 8 << 20;
  constexpr int64_t most_bytes = 32 << 20;
  std::vector<ObjectInfo> all = list_all(objects, {trial.bucket, trial.key + "summaries/"});
  std::erase_if(all, [](const ObjectInfo& file) { return file.size < smallest || file.size > largest; });
  int64_t bytes = 0;
  for (const ObjectInfo& file : all) bytes += file.size;
  const size_t stride = 1 + std::max<size_t>(bytes / most_bytes, all.size() / 1000);
  std::vector<ObjectInfo> sample;
  for (size_t index = 0; index < all.size(); ++index) {
    if (index % stride == 0 || index + 1 == all.size()) sample.push_back(all[index]);
  }
  return sample;
}

// A job may write anything there.
std::optional<debug::Step> read_step(ObjectStore& objects, const Location& file) {
  try {
    std::string text;
    objects.read(file, [&](std::string_view bytes) { text += bytes; });
    return debug::parse_step(parse_json(text, file.key));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

json::object tensor_history(const api::Call& call) {
  Fields request(call.input);
  const Job job = call.platform.jobs.get(kinds::training_job, request.required_text("job"));
  const Location trial = parse_job_spec(kinds::training_job, job.request).debugging.tensors_output;
  std::string chosen = request.text("tensor");
  std::set<std::string> names;
  json::array steps;
  if (!call.platform.objects.has_bucket(trial.bucket)) return {{"names", json::array()}};
  for (const ObjectInfo& file : summaries_to_read(call.platform.objects, trial)) {
    const std::optional<debug::Step> step = read_step(call.platform.objects, {trial.bucket, file.key});
    if (!step || !step->is_training()) continue;
    for (const debug::Summary& tensor : step->tensors) {
      names.insert(tensor.name);
      if (chosen.empty() && tensor.role == debug::Role::gradient) chosen = tensor.name;
      if (tensor.name != chosen) continue;
      steps.emplace_back(json::object{{"step", step->global},
                                      {"mean", tensor.mean},
                                      {"abs_mean", tensor.abs_mean},
                                      {"deviation", std::sqrt(tensor.variance)},
                                      {"minimum", tensor.minimum},
                                      {"maximum", tensor.maximum},
                                      {"not_finite", tensor.nans + tensor.infinities}});
    }
  }
  return {
      {"names", json::array(names.begin(), names.end())}, {"tensor", chosen}, {"steps", std::move(steps)}};
}

}  // namespace clary::console
