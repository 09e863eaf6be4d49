"""Measuring motion: joint angles, strides and repetitions, and how one recording differs from another."""
