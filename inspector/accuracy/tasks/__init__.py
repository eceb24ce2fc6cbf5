"""Agreement in the terms of a model's task: classes, boxes, masks, keypoints, embeddings and decisions."""
