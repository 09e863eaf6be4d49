"""Asking in words: which recordings, and which stretches, does a text describe?"""
