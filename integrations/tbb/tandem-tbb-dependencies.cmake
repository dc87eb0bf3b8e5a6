find_dependency(TBB 2021.8 CONFIG)
