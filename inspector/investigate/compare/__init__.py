"""Do several runtimes compute the same?"""
