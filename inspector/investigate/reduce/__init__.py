"""What is the smallest model that still fails?"""
