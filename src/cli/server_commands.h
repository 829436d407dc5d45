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

struct JobsOptions {
  fs::path data_folder;
  std::vector<std::string> names;
  bool as_json = false;
  std::string status;
  int limit = 50;
  bool follow = false;
  bool keep_artifacts = false;
};

void run_server(const ServerOptions& options);
void print_environment(const fs::path& data_folder);

void list_jobs(const JobsOptions& options);
void describe_job(const JobsOptions& options);
// Returns the exit code: when following, 1 if the job failed.
int print_job_logs(const JobsOptions& options);
void stop_jobs(const JobsOptions& options);
void remove_jobs(const JobsOptions& options);

}  // namespace clary::cli
