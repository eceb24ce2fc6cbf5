"""Which op is at fault?"""
