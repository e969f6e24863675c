#pragma once

#include <string_view>

// The targets for images and for what comes with them. None connects, or uses the user's cache.

namespace willrun::fuzz {

/// An archive of an image, as a file and as a stream.
void images(std::string_view input);

/// An image's configuration, and then the tar of each layer after the mark of a tree.
void layers(std::string_view input);

/// A layer's file in the cache.
void saved_layers(std::string_view input);

/// A squashfs, alone or in a SIF or an AppImage, or one of a SIF's scripts.
void squashfs(std::string_view input);

/// A program that carries its build, or an archive in xz or bzip2.
void packaged(std::string_view input);

/// A response's head, a file of logins, or two lines: a URL and a location, or an image's name.
void registries(std::string_view input);

/// What kubectl prints of nodes.
void clusters(std::string_view input);

}  // namespace willrun::fuzz
