muster_add_subfolders()
