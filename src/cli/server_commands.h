#pragma once

#include <string>
#include <vector>

#include "base/files.h"

// The commands that run a server or talk to one. An empty data folder means the usual one.
namespace clary::cli {

struct ServerOptions {
  fs::path data_folder;
  std::string host = "127.0.0.1";
  int port = 7580;
};

// For `jobs` and `endpoints`.
struct ResourceOptions {
  fs::path data_folder;
  std::string job_kind = "training";
  std::vector<std::string> names;
  bool as_json = false;
  std::string status;
  int limit = 50;
  bool follow = false;
  bool keep_artifacts = false;
};

struct DeployOptions {
  fs::path data_folder;
  std::string source;
  std::string name;
  std::string image;
  std::string instance_type = "ml.c5.2xlarge";
  int instances = 1;
  // Each is NAME=VALUE.
  std::vector<std::string> variables;
};

struct InvokeOptions {
  fs::path data_folder;
  std::string endpoint;
  std::vector<std::string> texts;
  fs::path file;
  std::string content_type;
  std::string accept;
  std::string variant;
};

void run_server(const ServerOptions& options);
void print_console_link(const fs::path& data_folder);
void print_environment(const fs::path& data_folder);

// `clary doctor`. Returns 1 if something would keep the engine or the server from working.
int examine_machine(const fs::path& data_folder);

void list_jobs(const ResourceOptions& options);
void describe_job(const ResourceOptions& options);
// Returns the exit code: when following, 1 if the job failed.
int print_job_logs(const ResourceOptions& options);
void stop_jobs(const ResourceOptions& options);
void remove_jobs(const ResourceOptions& options);

void deploy(const DeployOptions& options);
void list_endpoints(const ResourceOptions& options);
void describe_endpoint(const ResourceOptions& options);
void print_endpoint_logs(const ResourceOptions& options);
void remove_endpoints(const ResourceOptions& options);
void invoke(const InvokeOptions& options);

}  // namespace clary::cli
