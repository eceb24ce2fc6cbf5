"""Which release changed the behaviour?"""
