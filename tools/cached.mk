# A user's build through ccache, for the checks that install from scratch. R reads it as
# R_MAKEVARS_USER.
CXX20 := ccache $(CXX20)
