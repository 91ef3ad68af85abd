// Virtual calls, exceptions, containers and floating point, for ever.
#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

namespace
{

struct Shape {
	virtual ~Shape() = default;
	virtual double area() const = 0;
};

struct Circle : Shape {
	double radius;
	explicit Circle(double r) : radius(r)
	{
	}
	double area() const override
	{
		return M_PI * std::pow(radius, 2.0001);
	}
};

struct Triangle : Shape {
	double side;
	explicit Triangle(double s) : side(s)
	{
	}
	double area() const override
	{
		if (side > 96)
			throw std::range_error("a side of " + std::to_string(side));
		return side * side * std::sin(M_PI / 3) / 2;
	}
};

} // namespace

int main()
{
	std::map<std::string, std::unique_ptr<Shape>> shapes;
	volatile double total = 0;

	std::puts("ready");
	std::fflush(stdout);
	for (unsigned seed = 1;;) {
		seed = seed * 1103515245 + 12345;

		auto &shape = shapes["shape number " + std::to_string(seed >> 24)];
		double size = (seed >> 8) % 100;
		if (seed >> 20 & 1)
			shape = std::make_unique<Circle>(size);
		else
			shape = std::make_unique<Triangle>(size);
		try {
			total = total + shape->area();
		} catch (const std::exception &error) {
			total = std::string(error.what()).size();
		}
	}
}
