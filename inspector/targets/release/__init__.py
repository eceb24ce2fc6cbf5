"""Would a TFLite release, a registered runtime or an op list load the model?"""
