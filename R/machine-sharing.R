# Processes that work side by side, as ranks or as daemons, would each take a whole machine.

place_of_process <- function() list(machine = Sys.info()[["nodename"]], cpus = allowed_cpus())

# Their numbers, or NULL where Linux is not there to say.
allowed_cpus <- function() {
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  listed <- sub("^.*:\\s*", "", grep("^Cpus_allowed_list:", status, value = TRUE))
  ranges <- strsplit(as.character(unlist(strsplit(listed, ",", fixed = TRUE))), "-", fixed = TRUE)
  unlist(lapply(ranges, function(ends) seq(as.integer(ends[[1]]), as.integer(rev(ends)[[1]]))))
}

# The two threads of one core add nothing to dense arithmetic.
core_count <- function(cpus) {
  files <- sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpus)
  if (all(file.exists(files))) length(unique(vapply(files, readLines, "", 1L))) else length(cpus)
}

thread_choice <- rlang::new_environment(list(made = FALSE))

# `places` are those of all the processes, with this one's. A number of threads that the user has
# set stays.
take_fair_part <- function(places) {
  own <- place_of_process()
  here <- Filter(function(place) place$machine == own$machine, places)
  native_set_memory_sharers(length(here))
  if (thread_choice$made || nzchar(Sys.getenv("OMP_NUM_THREADS"))) {
    return(invisible())
  }
  rivals <- Filter(function(place) is.null(own$cpus) || any(place$cpus %in% own$cpus), here)
  cores <- if (is.null(own$cpus)) native_thread_count() else core_count(own$cpus)
  native_set_thread_count(max(cores %/% max(length(rivals), 1L), 1L))
}
