#include "profile/student.h"

#include <math.h>

#define BISECTIONS 50

// For whole degrees of freedom the distribution is a finite series in the angle atan(t / sqrt(n)).
static double tail(double t, size_t freedom)
{
	if (!freedom)
		return erfc(t / M_SQRT2) / 2;
	double angle = atan(t / sqrt((double)freedom));
	double term = freedom % 2 ? cos(angle) : 1;
	double sum = 0;

	for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
	}
	return (1 - (freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum)) / 2;
}

double student_limit(double probability, size_t freedom)
{
	// Halving an angle covers every t from 0 up.
	double low = 0;
	double high = M_PI_2;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		*(tail(tan(middle), freedom) > probability ? &low : &high) = middle;
	}
	return tan(high);
}
