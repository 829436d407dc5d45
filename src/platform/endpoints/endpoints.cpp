#include "platform/endpoints/endpoints.h"

#include <set>

#include "platform/failure_reason.h"

namespace clary::platform {
namespace {

using namespace std::chrono_literals;
using State = Instance::State;

constexpr size_t max_instances = 256;

std::vector<VariantSpec> specs_of(const Fleet& fleet) {
  std::vector<VariantSpec> specs;
  specs.reserve(fleet.variants.size());
  for (const Variant& variant : fleet.variants) specs.push_back(variant.spec);
  return specs;
}

json::object stored_form(const EndpointState& endpoint) {
  json::object stored{{"FailureReason", endpoint.failure_reason},
                      {"RequestedConfig", endpoint.requested_config}};
  for (const auto& [key, fleet] : {std::pair("Live", endpoint.live), {"Next", endpoint.next}}) {
    if (!fleet) continue;
    json::array variants;
    for (const Variant& variant : fleet->variants) variants.emplace_back(stored_form(variant.spec));
    stored[key] = json::object{{"EndpointConfigName", fleet->config_name}, {"ProductionVariants", variants}};
  }
  return stored;
}

std::string failure_of(const Fleet& fleet, const Variant& variant) {
  for (const Lease& instance : variant.instances) {
    if (instance->state() == State::failed)
      return as_failure_reason((fleet.variants.size() > 1 ? variant.spec.name + ": " : "") +
                               instance->failure());
  }
  return "";
}

// The state that follows from how its instances are doing.
EndpointState advanced(EndpointState endpoint) {
  if (const std::shared_ptr<const Fleet> next = endpoint.next) {
    bool is_ready = true;
    for (const Variant& variant : next->variants) {
      is_ready = is_ready && variant.count(State::ready) == variant.spec.instance_count;
      if (std::string reason = failure_of(*next, variant); !reason.empty()) {
        endpoint.failure_reason = std::move(reason);
        endpoint.next = nullptr;
      }
    }
    // An instance may have failed between the two looks at it.
    if (is_ready && endpoint.next) endpoint.live = std::exchange(endpoint.next, nullptr);
    if (!endpoint.next) endpoint.status = "";
  }
  if (endpoint.next || !endpoint.live) {
    endpoint.status = !endpoint.next ? "Failed" : endpoint.live ? "Updating" : "Creating";
    return endpoint;
  }
  if (std::exchange(endpoint.status, "InService") == "Failed") endpoint.failure_reason = "";
  for (const Variant& variant : endpoint.live->variants) {
    if (variant.count(State::failed) == variant.spec.instance_count) {
      endpoint.status = "Failed";
      endpoint.failure_reason = failure_of(*endpoint.live, variant);
      break;
    }
    if (variant.count(State::ready) == 0) endpoint.status = "SystemUpdating";
  }
  return endpoint;
}

// Traffic moves at once here, so the pace of a deployment does not apply. Its alarms would.
void read_deployment_config(Fields& request) {
  if (request.object("DeploymentConfig").object("AutoRollbackConfiguration").has("Alarms"))
    request.fail("DeploymentConfig.AutoRollbackConfiguration", "is not supported by Clary");
}

void retain_properties(Fields& request, const Fleet& live, std::vector<VariantSpec>& variants) {
  std::set<std::string> excluded;
  for (Fields& property : request.objects("ExcludeRetainedVariantProperties", 3))
    excluded.insert(property.text("VariantPropertyType"));
  for (VariantSpec& variant : variants) {
    for (const Variant& old : live.variants) {
      if (old.spec.name != variant.name) continue;
      if (!excluded.contains("DesiredWeight")) variant.weight = old.spec.weight;
      if (!excluded.contains("DesiredInstanceCount")) variant.instance_count = old.spec.instance_count;
    }
  }
}

}  // namespace

Endpoints::Endpoints(Platform& platform, Ledger& ledger)
    : platform_(platform),
      ledger_(ledger),
      router_(platform.metrics),
      loop_([this] { return reconcile(); }, 1s) {}

Endpoints::~Endpoints() {
  loop_.stop();
  for (const auto& [name, endpoint] : endpoints_) router_.remove_route(name);
  endpoints_.clear();
  // Together, and before the router that their requests report to.
  for (Instance& instance : instances_) instance.retire();
  while (!std::ranges::all_of(instances_, &Instance::has_ended)) std::this_thread::sleep_for(5ms);
  for (const Instance& instance : instances_) remove_tree(instance.folders()[0]);
  instances_.clear();
}

void Endpoints::resume() {
  fs::create_directories(platform_.folder.endpoints());
  const std::scoped_lock lock(mutex_);
  for (const Listed& listed : platform_.resources.list({.kind = kinds::endpoint, .limit = INT32_MAX})) {
    const json::object stored = platform_.resources.get(kinds::endpoint, listed.name).document;
    const auto restart = [&](const char* key, const Fleet* running) -> std::shared_ptr<const Fleet> {
      if (!stored.contains(key)) return nullptr;
      std::vector<VariantSpec> variants;
      for (const json::value& variant : stored.at(key).at("ProductionVariants").as_array())
        variants.push_back(parse_stored_variant(variant.as_object()));
      return start_fleet(listed.name, stored.at(key).at("EndpointConfigName").as_string().c_str(), variants,
                         running);
    };
    EndpointState& endpoint = endpoints_[listed.name] = {listed, restart("Live", nullptr), nullptr,
                                                         stored.at("FailureReason").as_string().c_str(),
                                                         stored.at("RequestedConfig").as_string().c_str()};
    endpoint.next = restart("Next", endpoint.live.get());
    router_.set_route(endpoint.name, endpoint.live, endpoint.failure_reason);
  }
  has_resumed_ = true;
  loop_.wake();
}

std::shared_ptr<const Fleet> Endpoints::start_fleet(const std::string& endpoint,
                                                    const std::string& config_name,
                                                    const std::vector<VariantSpec>& variants,
                                                    const Fleet* running) {
  Fleet fleet{config_name};
  for (const VariantSpec& spec : variants) {
    Variant variant{spec, std::make_shared<StagedModel>(platform_.folder.endpoints() / spec.files_id)};
    for (const Variant& old :
         running != nullptr ? std::span(running->variants) : std::span<const Variant>()) {
      if (old.spec.files_id != spec.files_id) continue;
      variant.model = old.model;
      std::ranges::copy_if(old.instances, std::back_inserter(variant.instances),
                           [](const Lease& instance) { return instance->state() != State::failed; });
    }
    variant.instances.resize(spec.instance_count);
    for (Lease& lease : variant.instances) {
      if (lease) continue;
      Instance& started = instances_.emplace_back(
          Instance::Setup{platform_, ledger_, endpoint, spec, variant.model, [this] { loop_.wake(); }});
      lease = Lease(&started, [](Instance* instance) { instance->retire(); });
    }
    fleet.variants.push_back(std::move(variant));
  }
  return std::make_shared<const Fleet>(std::move(fleet));
}

EndpointState& Endpoints::find(const std::string& name) {
  const auto found = endpoints_.find(name);
  if (found == endpoints_.end()) throw missing_resource(kinds::endpoint, name);
  return found->second;
}

EndpointState& Endpoints::find_settled(const std::string& name) {
  EndpointState& endpoint = find(name);
  if (endpoint.next)
    throw InputError("Cannot update in-progress endpoint \"{}\".", kinds::endpoint.arn(name));
  return endpoint;
}

// Stored first, so that a failed write changes nothing.
void Endpoints::commit(EndpointState& endpoint, EndpointState changed) {
  changed = advanced(std::move(changed));
  if (changed.status == endpoint.status && changed.failure_reason == endpoint.failure_reason &&
      changed.live == endpoint.live && changed.next == endpoint.next)
    return;
  changed.modified = now_in_milliseconds();
  platform_.resources.update(changed, stored_form(changed));
  endpoint = std::move(changed);
  router_.set_route(endpoint.name, endpoint.live,
                    endpoint.next ? "it is being created" : endpoint.failure_reason);
}

void Endpoints::create(json::object request) {
  const Tags tags = take_tags(request);
  Fields fields(request);
  const std::string name = resource_name(fields, "EndpointName");
  const std::string config_name = resource_name(fields, "EndpointConfigName");
  read_deployment_config(fields);
  fields.refuse_others();
  const std::vector<VariantSpec> variants = variants_of_config(platform_, config_name);
  const std::scoped_lock lock(mutex_);
  if (endpoints_.contains(name))
    throw InputError("Cannot create already existing endpoint \"{}\".", kinds::endpoint.arn(name));
  if (instances_.size() >= max_instances)
    throw ServiceError(400, "ResourceLimitExceeded", "The server already runs {} instances",
                       instances_.size());
  platform_.logs.create_group(endpoint_log_group(name));
  EndpointState endpoint{.next = start_fleet(name, config_name, variants), .requested_config = config_name};
  static_cast<Listed&>(endpoint) =
      platform_.resources.create(kinds::endpoint, name, "Creating", stored_form(endpoint), tags);
  router_.set_route(name, nullptr, "it is being created");
  endpoints_[name] = std::move(endpoint);
}

void Endpoints::update(const json::object& request) {
  Fields fields(request);
  const std::string name = resource_name(fields, "EndpointName");
  const std::string config_name = resource_name(fields, "EndpointConfigName");
  const bool retains = fields.flag("RetainAllVariantProperties");
  read_deployment_config(fields);
  fields.ignore({"ExcludeRetainedVariantProperties", "RetainDeploymentConfig"});
  fields.refuse_others();
  const std::scoped_lock lock(mutex_);
  EndpointState& endpoint = find_settled(name);
  std::vector<VariantSpec> variants = variants_of_config(platform_, config_name);
  if (retains && endpoint.live) retain_properties(fields, *endpoint.live, variants);
  require_traffic(variants);
  commit(endpoint, {endpoint, endpoint.live, start_fleet(name, config_name, variants), "", config_name});
}

void Endpoints::resize(const json::object& request) {
  Fields fields(request);
  const std::scoped_lock lock(mutex_);
  EndpointState& endpoint = find_settled(resource_name(fields, "EndpointName"));
  if (!endpoint.live)
    throw InputError("Cannot update failed endpoint \"{}\".", kinds::endpoint.arn(endpoint.name));
  std::vector<VariantSpec> variants = specs_of(*endpoint.live);
  for (Fields& desired : fields.objects("DesiredWeightsAndCapacities", 10)) {
    const std::string name = desired.required_text("VariantName");
    const auto variant = std::ranges::find(variants, name, &VariantSpec::name);
    if (variant == variants.end())
      desired.fail("VariantName", fmt::format("is {}, which the endpoint does not have", name));
    variant->weight = read_weight(desired, "DesiredWeight").value_or(variant->weight);
    variant->instance_count =
        static_cast<int>(desired.integer("DesiredInstanceCount", 1, max_instances_per_variant)
                             .value_or(variant->instance_count));
  }
  require_traffic(variants);
  commit(endpoint, {endpoint, endpoint.live,
                    start_fleet(endpoint.name, endpoint.live->config_name, variants, endpoint.live.get()), "",
                    endpoint.live->config_name});
}

void Endpoints::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  find(name);
  try {
    platform_.resources.remove(kinds::endpoint, name);
  } catch (const Error&) {
    // Deleting an endpoint is a way to make room on a full disk.
    platform_.folder.release_space();
    platform_.resources.remove(kinds::endpoint, name);
  }
  router_.remove_route(name);
  endpoints_.erase(name);
}

EndpointState Endpoints::describe(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  EndpointState& endpoint = find(name);
  try {
    commit(endpoint, endpoint);
    return endpoint;
  } catch (const Error&) {
    // The truth about its health, even when that cannot be stored.
    return endpoint.next ? endpoint : advanced(endpoint);
  }
}

std::optional<std::string> Endpoints::secret_of_running(const std::string& access_key) {
  const std::scoped_lock lock(mutex_);
  for (const Instance& instance : instances_) {
    if (instance.keys().access_key == access_key) return instance.keys().secret_key;
  }
  return std::nullopt;
}

Loop::Pause Endpoints::reconcile() {
  remove_leftovers();
  const std::scoped_lock lock(mutex_);
  for (auto& [name, endpoint] : endpoints_) commit(endpoint, endpoint);
  return 60s;
}

void Endpoints::remove_leftovers() {
  std::list<Instance> ended;
  std::unique_lock lock(mutex_);
  if (!has_resumed_) return;
  std::set<fs::path> unused(fs::directory_iterator(platform_.folder.endpoints()), {});
  for (auto instance = instances_.begin(); instance != instances_.end();) {
    if (instance->has_ended()) {
      ended.splice(ended.end(), instances_, instance++);
    } else {
      for (const fs::path& folder : (instance++)->folders()) unused.erase(folder);
    }
  }
  lock.unlock();
  std::ranges::for_each(unused, remove_tree);
  if (!unused.empty()) platform_.folder.reserve_space();
}

}  // namespace clary::platform
