# A test that wants the GPU asks for it, with local_gpu().
withr::local_options(lazytorch.device = "cpu", .local_envir = teardown_env())
withr::local_options(cli.progress_show_after = Inf, .local_envir = teardown_env())
